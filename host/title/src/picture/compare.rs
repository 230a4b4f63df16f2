//! Judges a picture by the one that the GLSL source gave on the same device.

/// How many levels of 255 a channel may be off. The guest rounds its exports towards zero, and fuses other operations.
const LEVELS: u8 = 3;
/// One pixel in so many may be off by more, since a last bit can move an edge across a pixel's centre.
const PIXELS_FOR_EACH_STRAY: usize = 1000;

/// How a picture is wrong.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{count} pixels are not the GLSL source's; ({}, {}) is {found:?} and should be {expected:?}", place[0], place[1])]
pub struct Difference {
    count: usize,
    /// Of the pixel that is furthest off.
    place: [usize; 2],
    found: [u8; 4],
    expected: [u8; 4],
}

/// Compares two `rgba8` pictures of one size.
pub fn compare(expected: &[u8], found: &[u8], width: u32) -> Result<(), Difference> {
    assert_eq!(expected.len(), found.len());
    let (expected, found) = (expected.as_chunks::<4>().0, found.as_chunks::<4>().0);
    let (mut count, mut worst) = (0, (0, 0));
    // Every frame passes through here, and adaptors would cost an unoptimised build several milliseconds.
    for index in 0..found.len() {
        let ([r, g, b, a], [red, green, blue, alpha]) = (expected[index], found[index]);
        let off = r.abs_diff(red).max(g.abs_diff(green)).max(b.abs_diff(blue)).max(a.abs_diff(alpha));
        if off > LEVELS {
            count += 1;
            worst = worst.max((off, index));
        }
    }
    if count <= found.len() / PIXELS_FOR_EACH_STRAY {
        return Ok(());
    }
    let (index, width) = (worst.1, width as usize);
    Err(Difference { count, place: [index % width, index / width], found: found[index], expected: expected[index] })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_and_a_few_strays_pass_and_no_more() {
        let grey = [100; 4 * 100 * 50];
        let with_strays = |count: usize| {
            let mut picture = [103; 4 * 100 * 50];
            (0..count).for_each(|stray| picture[4 * (205 + stray) + 1] = stray as u8);
            compare(&grey, &picture, 100).map_err(|difference| difference.to_string())
        };
        assert_eq!(with_strays(5), Ok(()));
        assert_eq!(
            with_strays(6).unwrap_err(),
            "6 pixels are not the GLSL source's; (5, 2) is [103, 0, 103, 103] and should be [100, 100, 100, 100]"
        );
        assert!(compare(&grey, &[96; 4 * 100 * 50], 100).is_err());
    }
}
