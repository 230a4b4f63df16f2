//! What a hotshade plugin is written against.
