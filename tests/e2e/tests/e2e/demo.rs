//! `hotshade demo`: the title is right on the device and on the interpreter, and its cache lasts.

use std::process::Command;

use e2e::{Demo, failure, hotshade, json, succeed, without_vulkan};

fn demo(arguments: &[&str]) -> Command {
    let mut command = hotshade();
    command.arg("demo").args(arguments);
    command
}

fn every_program() -> Command {
    let count = hotshade_title::programs().len().to_string();
    demo(&["--gallery", "--shaders", &count, "--frames", &count])
}

#[test]
fn a_second_run_builds_nothing() {
    let cache = tempfile::tempdir().unwrap();
    let play = || json(demo(&["--frames", "120", "--validate", "--cache"]).arg(cache.path()));
    let (first, second) = (play(), play());
    assert_ne!(first["device"], "interpreter", "the tests need a Vulkan device");
    // A few of the picture's stages have the same code, and share a build.
    let count = |key: &str| first[key].as_u64().unwrap();
    assert!(count("shaders") >= 2000 && count("builds") + 10 >= count("shaders"), "{first}");
    assert_eq!([&second["frames"], &second["pictures"], &second["mismatches"], &second["builds"]], [120, 120, 0, 0]);
}

#[test]
fn the_default_budget_is_below_what_the_title_draws_with() {
    let reloads = |arguments: &[&str]| json(demo(&["--shaders", "119"]).args(arguments))["reloads"].as_u64().unwrap();
    assert!(reloads(&["--frames", "240"]) > reloads(&["--frames", "120"]) + 20);
    assert_eq!(reloads(&["--frames", "120", "--memory-budget", "100000000"]), 0);
}

#[test]
fn every_program_gives_its_sources_results_on_the_device() {
    let summary = json(every_program().arg("--validate"));
    assert_eq!(summary["driver_builds"], hotshade_title::programs().len());
    assert_eq!(summary["mismatches"], 0);
}

#[test]
fn without_a_driver_every_program_runs_on_the_interpreter_and_it_says_so() {
    let output = succeed(without_vulkan(&mut every_program()));
    assert!(String::from_utf8_lossy(&output.stderr).contains("running on the interpreter"));
    let expected = format!("{}, of which 0 were wrong", hotshade_title::programs().len());
    assert!(String::from_utf8_lossy(&output.stdout).contains(&expected));
}

#[test]
fn the_screenshot_is_checked_and_shows_the_plaza_and_each_frames_time_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let mut play =
        demo(&["--shaders", "16", "--frames", "2", "--screenshot", "plaza.png", "--frame-times", "times.csv"]);
    let summary = json(play.current_dir(&folder));
    assert_eq!([&summary["pictures"], &summary["mismatches"]], [1, 0]);

    let read = |name: &str| std::fs::read(folder.path().join(name)).unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(read("plaza.png"))).read_info().unwrap();
    let mut levels = vec![0; reader.output_buffer_size().unwrap()];
    let info = reader.next_frame(&mut levels).unwrap();
    assert_eq!((info.width, info.height), (768, 432));
    // Two blank pictures would agree too. The lacquer is red, the serpent green, and the toon torus blue.
    for channel in 0..3 {
        let leads = |pixel: &&[u8]| (1..3).all(|step| pixel[(channel + step) % 3] < pixel[channel].saturating_sub(40));
        assert!(levels.chunks(3).filter(leads).count() > 300, "channel {channel}");
    }

    let times = String::from_utf8(read("times.csv")).unwrap();
    let rows: Vec<Vec<u64>> =
        times.lines().skip(1).map(|row| row.split(',').map(|it| it.parse().unwrap()).collect()).collect();
    assert!(times.starts_with("frame,work_us,stall_us,hotshade_us\n0,") && rows.len() == 2, "{times}");
    assert!(rows.iter().all(|row| row[1] > row[3] && row[3] >= row[2]) && rows[0][2] > 0, "{times}");
}

#[test]
fn a_picture_that_cannot_be_drawn_or_saved_is_refused_before_the_play() {
    let cause = failure(without_vulkan(&mut demo(&["--picture"])));
    assert!(cause.contains("cannot draw the picture: no Vulkan device"), "{cause}");
    for flag in ["--screenshot", "--frame-times"] {
        assert!(failure(&mut demo(&[flag, "no/such/folder/file"])).contains("no/such/folder/file: cannot write"));
    }
}

#[test]
fn ctrl_c_ends_with_a_summary_and_leaves_the_directory_as_it_was() {
    let mut title = Demo::start();
    title.play(3);
    assert!(!title.plugins().join("hotshade.toml").exists());
    let summary = title.stop();
    assert!(summary["frames"].as_u64() >= Some(3) && summary["swaps"] == 0, "{summary}");
}

#[test]
fn bad_arguments_are_named() {
    assert!(failure(&mut demo(&["--seconds", "nan"])).contains("--seconds"));
    assert!(failure(&mut demo(&["--shaders", "0"])).contains("--shaders"));
}
