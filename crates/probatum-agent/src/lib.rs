//! The loop that drives a model.
