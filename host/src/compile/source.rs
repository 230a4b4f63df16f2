//! Our own copy of a request. The guest may replace its code at any time, and a swap must be able to compile again.

use hotshade_plugin_api::compile::{Program, Register, Request, Role, Survey, Target};

#[derive(Clone)]
pub struct GuestCode {
    pub role: Role,
    pub address: u64,
    pub words: Vec<u32>,
    /// Whether the emulator gave its size. Otherwise the code may go on past `words`.
    pub is_bounded: bool,
}

#[derive(Clone)]
pub struct Source {
    pub programs: Vec<GuestCode>,
    pub registers: Vec<Register>,
    pub target: Target,
}

impl Source {
    /// The request as it was given.
    pub fn with_request<T>(&self, read: impl FnOnce(&Request<'_>) -> T) -> T {
        let programs: Vec<_> = self.programs.iter().map(|it| Program::new(it.role, it.address, &it.words)).collect();
        read(&Request::new(&programs, &self.registers, &self.target))
    }

    /// The request with nothing in it that is not in its key, so that a frontend cannot come to depend on more.
    pub fn with_surveyed<T>(&self, survey: &Survey, read: impl FnOnce(&Request<'_>) -> T) -> T {
        let programs: Vec<_> = self.surveyed(survey).map(|(role, words)| Program::new(role, 0, words)).collect();
        read(&Request::new(&programs, survey.registers(), &self.target))
    }

    /// The `source` entry: the count of programs, each one's role, length and code, then each register's id and value.
    ///
    /// The target is left out, since the entry has to outlast a change of device.
    pub fn encode(&self, survey: &Survey) -> Vec<u32> {
        let mut words = vec![self.programs.len() as u32];
        for (role, code) in self.surveyed(survey) {
            words.extend([role.0, code.len() as u32]);
            words.extend_from_slice(code);
        }
        words.extend(survey.registers().iter().flat_map(|register| [register.id, register.value]));
        words
    }

    /// Reads a `source` entry back. The programs lie apart, at made-up addresses.
    pub fn decode(mut words: &[u32], target: Target) -> Option<Self> {
        let mut programs = Vec::new();
        for index in 0..u64::from(*words.split_off_first()?) {
            let &[role, length] = words.split_off(..2)?.as_array()?;
            let code = words.split_off(..length as usize)?.to_vec();
            programs.push(GuestCode { role: Role(role), address: index << 32, words: code, is_bounded: true });
        }
        let (registers, []) = words.as_chunks() else { return None };
        Some(Self {
            programs,
            registers: registers.iter().map(|&[id, value]| Register { id, value }).collect(),
            target,
        })
    }

    fn surveyed(&self, survey: &Survey) -> impl Iterator<Item = (Role, &[u32])> {
        self.programs.iter().zip(survey.lengths()).map(|(it, &length)| (it.role, &it.words[..length as usize]))
    }
}
