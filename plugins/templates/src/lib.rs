//! What `hotshade plugin new` writes: a working plugin of each kind, beside a copy of `plugin-api`.

use hotshade_plugin_api::builtin::{SOURCE_FILES, VERSION};

/// The starting point for one kind of plugin.
pub struct Template {
    /// `frontend`, `pass`, `backend` or `policy`.
    pub kind: &'static str,
    about: &'static str,
    /// Names its plugin `template-KIND`.
    source: &'static str,
}

/// One for each kind.
pub static TEMPLATES: [Template; 4] = [
    Template {
        kind: "policy",
        about: "Evicts the least recently used entries, and lets go of large ones early",
        source: include_str!("../examples/policy.rs"),
    },
    Template {
        kind: "pass",
        about: "Turns multiplications by powers of two into shifts",
        source: include_str!("../examples/pass.rs"),
    },
    Template {
        kind: "backend",
        about: "Leaves the work to backend-spirv",
        source: include_str!("../examples/backend.rs"),
    },
    Template {
        kind: "frontend",
        about: "Leaves the work to frontend-rdna",
        source: include_str!("../examples/frontend.rs"),
    },
];

impl Template {
    /// The path and content of each file of a crate whose plugin is called `name`, which must be a valid name.
    pub fn files(&self, name: &str) -> Vec<(String, Vec<u8>)> {
        let manifest = include_str!("plugin.toml.in").replace("@package@", &package_name(name));
        let api_manifest = include_str!("plugin-api.toml.in").replace("@version@", VERSION);
        let own = [
            ("Cargo.toml", manifest.replace("@about@", self.about)),
            (".gitignore", "/target\n".to_owned()),
            ("src/lib.rs", self.source.replace(&format!("template-{}", self.kind), name)),
            ("plugin-api/Cargo.toml", api_manifest.replace("@rust-version@", env!("CARGO_PKG_RUST_VERSION"))),
        ];
        let api = SOURCE_FILES.iter().map(|(path, content)| (format!("plugin-api/{path}"), content.to_vec()));
        own.into_iter().map(|(path, text)| (path.to_owned(), text.into_bytes())).chain(api).collect()
    }
}

/// The Cargo package of a plugin: its name, unless Cargo would not take that.
pub fn package_name(name: &str) -> String {
    let taken = name.starts_with(|c: char| c.is_ascii_digit()) || name.replace('_', "-") == "hotshade-plugin-api";
    if taken { format!("plugin-{name}") } else { name.to_owned() }
}

#[cfg(test)]
mod tests {
    /// The keys of a section, less those that only hotshade itself uses.
    fn keys<'a>(manifest: &'a str, section: &str) -> Vec<&'a str> {
        let lines = manifest.lines().skip_while(|line| *line != section).skip(1).take_while(|line| !line.is_empty());
        let keys = lines.filter(|line| !line.starts_with('#')).filter_map(|line| line.split([' ', '.']).next());
        keys.filter(|key| !["builtin", "hotshade-embed"].contains(key)).collect()
    }

    #[test]
    fn the_copy_of_plugin_api_has_the_features_and_dependencies_of_the_original() {
        let original = std::fs::read_to_string("../../plugin-api/Cargo.toml").unwrap();
        for section in ["[features]", "[dependencies]"] {
            assert_eq!(keys(include_str!("plugin-api.toml.in"), section), keys(&original, section));
        }
    }
}
