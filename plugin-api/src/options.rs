//! A plugin's typed options: what it declares, and the checked values that an instance is made with.

use std::fmt;

/// One option that a plugin accepts, with its default and its help.
#[derive(Clone, Debug, PartialEq)]
pub struct OptionSpec {
    pub(crate) name: &'static str,
    pub(crate) help: &'static str,
    pub(crate) default: Value,
    /// Empty unless the option is a choice.
    pub(crate) choices: Vec<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Bool(bool),
    Integer(i64),
    Float(f64),
    Bytes(u64),
    Text(String),
}

impl OptionSpec {
    /// `true` or `false`.
    pub fn bool(name: &'static str, default: bool, help: &'static str) -> Self {
        Self::new(name, Value::Bool(default), help)
    }

    /// A whole number.
    pub fn integer(name: &'static str, default: i64, help: &'static str) -> Self {
        Self::new(name, Value::Integer(default), help)
    }

    /// A finite number.
    pub fn float(name: &'static str, default: f64, help: &'static str) -> Self {
        Self::new(name, Value::Float(default), help)
    }

    /// A size, written as a count of bytes or with a unit, such as `64 MiB` or `2GB`.
    pub fn bytes(name: &'static str, default: u64, help: &'static str) -> Self {
        Self::new(name, Value::Bytes(default), help)
    }

    /// Any text.
    pub fn text(name: &'static str, default: &str, help: &'static str) -> Self {
        Self::new(name, Value::Text(default.to_owned()), help)
    }

    /// One of `choices`, read with [`Options::text`]. The first is the default.
    pub fn choice(name: &'static str, choices: &[&'static str], help: &'static str) -> Self {
        let default = choices.first().copied().unwrap_or_default();
        Self { choices: choices.to_vec(), ..Self::text(name, default, help) }
    }

    fn new(name: &'static str, default: Value, help: &'static str) -> Self {
        Self { name, help, default, choices: Vec::new() }
    }

    /// The key that sets it.
    #[doc(hidden)]
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does.
    #[doc(hidden)]
    pub fn help(&self) -> &'static str {
        self.help
    }

    /// The default, as a user would write it.
    #[doc(hidden)]
    pub fn default_text(&self) -> String {
        self.default.to_string()
    }

    /// What a value must be, in words.
    #[doc(hidden)]
    pub fn expects(&self) -> String {
        match self.default {
            Value::Bool(_) => "true or false".into(),
            Value::Integer(_) => "a whole number".into(),
            Value::Float(_) => "a number".into(),
            Value::Bytes(_) => "a size such as 4096 or \"64 MiB\"".into(),
            Value::Text(_) if self.choices.is_empty() => "text".into(),
            Value::Text(_) => format!("one of {}", self.choices.join(", ")),
        }
    }

    pub(crate) fn parse(&self, text: &str) -> Option<Value> {
        let word = text.trim();
        match self.default {
            Value::Bool(_) => word.to_ascii_lowercase().parse().ok().map(Value::Bool),
            Value::Integer(_) => word.parse().ok().map(Value::Integer),
            Value::Float(_) => word.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float),
            Value::Bytes(_) => parse_size(word).map(Value::Bytes),
            Value::Text(_) if self.choices.is_empty() => Some(Value::Text(text.to_owned())),
            Value::Text(_) => {
                let choice = self.choices.iter().find(|choice| choice.eq_ignore_ascii_case(word))?;
                Some(Value::Text((*choice).to_owned()))
            }
        }
    }
}

fn parse_size(text: &str) -> Option<u64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let scale: u64 = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        _ => return None,
    };
    if scale > 1 && digits.contains('.') {
        let bytes = digits.parse::<f64>().ok()? * scale as f64;
        return (bytes < u64::MAX as f64).then_some(bytes.round() as u64);
    }
    digits.parse::<u64>().ok()?.checked_mul(scale)
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Bytes(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}

/// A checked value for each option that a plugin declares.
///
/// A getter fails only if the plugin did not declare that option with that type.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    values: Vec<(&'static str, Value)>,
}

impl Options {
    /// Checks the `given` names and values against `specs`, and fills in the defaults.
    ///
    /// ```
    /// use hotshade_plugin_api::{OptionSpec, Options};
    ///
    /// let specs = [OptionSpec::bytes("limit", 0, "The most to keep")];
    /// assert_eq!(Options::resolve(&specs, [("limit", "2 KiB")])?.bytes("limit")?, 2048);
    /// # Ok::<(), String>(())
    /// ```
    pub fn resolve<'a>(
        specs: &[OptionSpec],
        given: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, String> {
        let mut values: Vec<_> = specs.iter().map(|spec| (spec.name, spec.default.clone())).collect();
        for (name, text) in given {
            let Some(index) = specs.iter().position(|spec| spec.name.eq_ignore_ascii_case(name)) else {
                let known: Vec<_> = specs.iter().map(OptionSpec::name).collect();
                let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
                return Err(format!("there is no option {name:?}; it has {known}"));
            };
            let spec = &specs[index];
            values[index].1 =
                spec.parse(text).ok_or_else(|| format!("option {name} is {text:?}, but must be {}", spec.expects()))?;
        }
        Ok(Self { values })
    }

    /// Each option's name and value. Equal values have equal text, however the user wrote them.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.values.iter().map(|(name, value)| (*name, value.to_string()))
    }

    /// The value of an [`OptionSpec::bool`].
    pub fn bool(&self, name: &str) -> Result<bool, String> {
        let Some(Value::Bool(value)) = self.get(name) else { return Err(undeclared(name, "bool")) };
        Ok(*value)
    }

    /// The value of an [`OptionSpec::integer`].
    pub fn integer(&self, name: &str) -> Result<i64, String> {
        let Some(Value::Integer(value)) = self.get(name) else { return Err(undeclared(name, "integer")) };
        Ok(*value)
    }

    /// The value of an [`OptionSpec::float`].
    pub fn float(&self, name: &str) -> Result<f64, String> {
        let Some(Value::Float(value)) = self.get(name) else { return Err(undeclared(name, "float")) };
        Ok(*value)
    }

    /// The value of an [`OptionSpec::bytes`].
    pub fn bytes(&self, name: &str) -> Result<u64, String> {
        let Some(Value::Bytes(value)) = self.get(name) else { return Err(undeclared(name, "bytes")) };
        Ok(*value)
    }

    /// The value of an [`OptionSpec::text`] or [`OptionSpec::choice`].
    pub fn text(&self, name: &str) -> Result<&str, String> {
        let Some(Value::Text(value)) = self.get(name) else { return Err(undeclared(name, "text")) };
        Ok(value)
    }

    fn get(&self, name: &str) -> Option<&Value> {
        self.values.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }
}

fn undeclared(name: &str, kind: &str) -> String {
    format!("the plugin reads a {kind} option {name:?} that it does not declare")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn specs() -> [OptionSpec; 5] {
        [
            OptionSpec::bool("quick", false, ""),
            OptionSpec::integer("depth", 4, ""),
            OptionSpec::float("share", 0.5, ""),
            OptionSpec::bytes("limit", 7, ""),
            OptionSpec::choice("hold", &["read", "view"], ""),
        ]
    }

    #[test]
    fn given_values_replace_defaults() {
        let options = Options::resolve(&specs(), [("Quick", "TRUE"), ("limit", "1.5 mib"), ("hold", "View")]).unwrap();
        assert_eq!(options.bool("quick"), Ok(true));
        assert_eq!(options.integer("depth"), Ok(4));
        assert_eq!(options.float("share"), Ok(0.5));
        assert_eq!(options.bytes("limit"), Ok(1_572_864));
        assert_eq!(options.text("hold"), Ok("view"));
        assert!(options.text("depth").is_err());
    }

    #[test]
    fn a_bad_value_names_the_option_and_what_it_takes() {
        let error = |name, text| Options::resolve(&specs(), [(name, text)]).unwrap_err();
        assert_eq!(error("hold", "map"), "option hold is \"map\", but must be one of read, view");
        assert_eq!(error("deep", "1"), "there is no option \"deep\"; it has quick, depth, share, limit, hold");
        for (name, text) in [("depth", "1.5"), ("share", "NaN"), ("limit", "-1"), ("limit", "99999999999 GiB")] {
            assert!(error(name, text).starts_with(&format!("option {name} is")));
        }
    }
}
