//! A loopback model server for Probatum's tests.
