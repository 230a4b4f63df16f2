//! A crash-safe cache with swappable policies.
