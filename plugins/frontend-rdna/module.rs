//! This plugin as a dynamic module. The library itself exports no symbol, so that the host can link it in.

hotshade_plugin_api::export!(frontend: hotshade_frontend_rdna::Rdna);
