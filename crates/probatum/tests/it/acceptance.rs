//! What is claimed of the product, tried through every way into it. `xtask/acceptance.toml` names these tests.

/// Makes a module of each function, with a test for each door.
macro_rules! through_every_door {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use crate::acceptance::door::Door;
            use crate::sdks::Sdk;

            #[test]
            fn chat() {
                super::$name(Door::Chat);
            }

            #[test]
            fn headless() {
                super::$name(Door::Headless);
            }

            #[test]
            fn python() {
                super::$name(Door::Sdk(Sdk::Python));
            }

            #[test]
            fn typescript() {
                super::$name(Door::Sdk(Sdk::Typescript));
            }
        }
    )+};
}

mod denials;
pub(crate) mod door;
mod files;
mod repairs;
mod replies;
mod stops;
