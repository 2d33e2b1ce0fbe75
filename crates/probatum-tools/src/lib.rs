//! Probatum's tool catalogue.
