//! The committed floors, for each platform that has been measured.

use std::collections::BTreeMap;

use crate::Result;

const HEADER: &str =
    "# In percent. `cargo xtask coverage --raise` writes them, and they never go down.\n\n";

/// By name, in percent.
pub(super) type Figures = BTreeMap<String, f64>;

/// How far below its figure a floor is laid, since real processes take slightly different paths from run to run.
const NOISE: f64 = 0.1;

pub(super) struct Floors(BTreeMap<String, Figures>);

impl Floors {
    pub(super) fn parse(text: &str) -> Result<Self> {
        Ok(Self(toml::from_str(text)?))
    }

    pub(super) fn to_toml(&self) -> Result<String> {
        Ok(format!("{HEADER}{}", toml::to_string(&self.0)?))
    }

    pub(super) fn has(&self, platform: &str) -> bool {
        self.0.contains_key(platform)
    }

    /// A platform that was not measured is held to the lowest of those that were.
    pub(super) fn of(&self, platform: &str) -> Figures {
        let mut lowest = Figures::new();
        for (name, &floor) in self.0.values().flatten() {
            lowest
                .entry(name.clone())
                .and_modify(|known| *known = floor.min(*known))
                .or_insert(floor);
        }
        self.0.get(platform).cloned().unwrap_or(lowest)
    }

    pub(super) fn raise(&mut self, platform: &str, figures: Figures) {
        let floors = self.0.entry(platform.to_owned()).or_default();
        for (name, figure) in figures {
            let floor = floors.entry(name).or_default();
            *floor = floor.max(((figure - NOISE) * 10.0).floor() / 10.0);
        }
    }

    pub(super) fn lowered_from<'a>(
        &'a self,
        earlier: &'a Self,
    ) -> impl Iterator<Item = String> + 'a {
        earlier.0.iter().flat_map(|(platform, floors)| decreases(floors, &self.of(platform)))
    }
}

pub(super) fn decreases(floors: &Figures, figures: &Figures) -> Vec<String> {
    let fallen = floors
        .iter()
        .map(|(name, &floor)| (name, floor, figures.get(name).copied().unwrap_or(0.0)));
    let fallen = fallen.filter(|(_, floor, figure)| figure < floor);
    fallen
        .map(|(name, floor, figure)| format!("{name} has fallen from {floor:.1}% to {figure:.2}%"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floors(text: &str) -> Floors {
        Floors::parse(text).unwrap()
    }

    #[test]
    fn a_platform_that_was_not_measured_gets_the_lowest_floors() {
        let floors = floors("linux = {a = 90, b = 80}\nmacos = {a = 85, b = 95}");
        assert_eq!(floors.of("windows"), [("a".into(), 85.0), ("b".into(), 80.0)].into());
        assert_eq!(floors.of("linux")["a"], 90.0);
    }

    #[test]
    fn raising_never_lowers() {
        let mut floors = floors("linux = {a = 90, b = 80}");
        floors.raise("linux", [("a".into(), 90.05), ("b".into(), 85.57)].into());
        assert_eq!(floors.of("linux"), [("a".into(), 90.0), ("b".into(), 85.4)].into());
    }

    #[test]
    fn any_decrease_is_a_fault_and_so_is_a_dropped_floor() {
        let earlier = floors("linux = {a = 90, b = 80}");
        let faults = |now| floors(now).lowered_from(&earlier).collect::<Vec<_>>();
        assert_eq!(faults("linux = {a = 90, b = 81}"), [""; 0]);
        assert_eq!(faults("linux = {a = 89.99, b = 99}"), ["a has fallen from 90.0% to 89.99%"]);
        assert_eq!(faults("linux = {a = 90}"), ["b has fallen from 80.0% to 0.00%"]);
        assert_eq!(faults("").len(), 2);
    }
}
