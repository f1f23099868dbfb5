//! The ICU-Sepsis benchmark, from its authors' package on PyPI. The return is the chance of survival.

use std::fs::File;

use mdp_core::{Branch, Next, SortedBuilder};
use xshell::{Shell, cmd};

use super::process::Process;

const PACKAGE: &str = "icu-sepsis==2.0.1";
const STATE_COUNT: usize = 716;
const ACTION_COUNT: usize = 25;
/// The other states are death, survival and the end.
const PATIENT_STATE_COUNT: usize = 713;

/// With `shows_only_score`, the log reduces each state to its rounded SOFA score.
pub(super) fn load_sepsis(shell: &Shell, episode_count: usize, shows_only_score: bool) -> anyhow::Result<Process> {
    let directory = shell.current_dir().join("target/icu-sepsis");
    let path = directory.join("icu_sepsis/envs/assets/dynamics.npz");
    if !path.exists() {
        cmd!(
            shell,
            "python3 -m pip install --quiet --root-user-action ignore --no-deps --target {directory} {PACKAGE}"
        )
        .quiet()
        .run()?;
    }
    let mut archive = zip::ZipArchive::new(File::open(path)?)?;
    let mut read_array = |name: &str| {
        let array = npyz::NpyFile::new(std::io::BufReader::new(archive.by_name(&format!("{name}.npy"))?))?;
        anyhow::ensure!(
            array.order() == npyz::Order::C || array.shape().len() == 1,
            "{name} is not in row-major order"
        );
        Ok(array.into_vec::<f64>()?)
    };
    let (transitions, rewards) = (read_array("tx_mat")?, read_array("r_mat")?);
    let mut builder = SortedBuilder::new(PATIENT_STATE_COUNT, ACTION_COUNT)?;
    for pair in 0..PATIENT_STATE_COUNT * ACTION_COUNT {
        let create_branch = |next: usize| Branch {
            next: if next < PATIENT_STATE_COUNT {
                Next::State(next as u32)
            } else {
                Next::Terminated(Some((next - PATIENT_STATE_COUNT) as u32))
            },
            probability: transitions[pair * STATE_COUNT + next],
            reward: rewards[pair * STATE_COUNT + next],
        };
        builder.push_from(pair / ACTION_COUNT, pair % ACTION_COUNT, (0..STATE_COUNT).map(create_branch))?;
    }
    let scores = read_array("sofa_scores")?.into_iter().map(|score| score.round() as usize).collect();
    Ok(Process {
        initial: read_array("d_0")?[..PATIENT_STATE_COUNT].to_vec(),
        behavior: read_array("expert_policy")?[..PATIENT_STATE_COUNT * ACTION_COUNT].to_vec(),
        observations: shows_only_score.then_some(scores),
        ..Process::new(builder.finish(), 1.0, episode_count, 10_000)
    })
}
