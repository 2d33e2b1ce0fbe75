//! Loads, layers, validates and trusts Probatum's config.
