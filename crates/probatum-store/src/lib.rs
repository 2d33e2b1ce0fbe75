//! Probatum's ledger and content store.
