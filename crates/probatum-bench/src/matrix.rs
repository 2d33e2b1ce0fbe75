//! Which samples are taken, and in what order.

use probatum_prover::CallMode;

use crate::Case;

pub struct Matrix {
    pub cases: Vec<&'static Case>,
    pub design: MatrixDesign,
    /// Pairs, or free samples, of each case.
    pub repetitions: u32,
}

#[derive(Clone, Copy)]
pub enum MatrixDesign {
    /// Direct calls against this lane.
    Pairs(CallMode),
    /// The host chooses.
    ToolSelection,
}

impl Matrix {
    /// Each sample's case, lane and repetition, which counts from 1.
    pub fn cells(&self) -> Vec<(&'static Case, CallMode, u32)> {
        // Whichever lane goes second finds the caches warm, so they take turns.
        let lanes = |repetition: u32| match self.design {
            MatrixDesign::Pairs(candidate) if repetition % 2 == 1 => {
                vec![CallMode::Direct, candidate]
            }
            MatrixDesign::Pairs(candidate) => vec![candidate, CallMode::Direct],
            MatrixDesign::ToolSelection => vec![CallMode::Free],
        };
        let mut cells = Vec::new();
        for case in &self.cases {
            for repetition in 1..=self.repetitions {
                cells.extend(lanes(repetition).into_iter().map(|lane| (*case, lane, repetition)));
            }
        }
        cells
    }
}
