//! This plugin as a dynamic module. The library itself exports no symbol, so that the host can link it in.

hotshade_plugin_api::export!(pass: hotshade_pass_selects::Selects);
