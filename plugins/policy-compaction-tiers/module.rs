//! This plugin as a dynamic module. The library itself exports no symbol, so that the host can link it in.

hotshade_plugin_api::export!(policy: hotshade_policy_compaction_tiers::CompactionTiers);
