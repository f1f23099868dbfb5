//! The results, as Markdown.

use std::collections::BTreeMap;

use mdp_toolkit::rounded;
use xshell::{Shell, cmd};

use super::Timing;

pub struct Row {
    pub name: String,
    pub group: String,
    pub ours: Timing,
    pub command: Option<Timing>,
    pub peer: Option<Timing>,
}

impl Row {
    fn ratio(&self) -> Option<f64> {
        self.peer.as_ref().map(|peer| peer.seconds / self.ours.seconds)
    }

    pub fn line(&self) -> String {
        let milliseconds = |timing: &Timing| rounded(1e3 * timing.seconds, 3);
        let megabytes = |timing: &Timing| (timing.peak_bytes / 1_000_000).to_string();
        let cells = [
            Some(self.name.clone()),
            self.ratio().map(|ratio| format!("{ratio:.1}")),
            Some(milliseconds(&self.ours)),
            self.peer.as_ref().map(milliseconds),
            Some(self.peer.as_ref().unwrap_or(&self.ours).name.clone()),
            self.command.as_ref().map(milliseconds),
            Some(megabytes(self.command.as_ref().unwrap_or(&self.ours))),
            self.peer.as_ref().map(megabytes),
        ];
        format!("| {} |", cells.map(|cell| cell.unwrap_or_else(|| "–".to_owned())).join(" | "))
    }
}

pub fn print(shell: &Shell, mut rows: Vec<Row>, threads: usize) {
    let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let processor = cpus.lines().find_map(|line| line.strip_prefix("model name")).unwrap_or(std::env::consts::ARCH);
    let revision = cmd!(shell, "git describe --always --dirty").ignore_stderr().read().unwrap_or_default();
    println!("\n{}, {threads} threads, revision {revision}\n", processor.trim_start_matches([' ', '\t', ':']));

    let mut groups: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    rows.iter()
        .for_each(|row| row.ratio().into_iter().for_each(|ratio| groups.entry(&row.group).or_default().push(ratio)));
    println!("| job | rows | rows under 2 | lowest ratio | geometric mean |\n| --- | ---: | ---: | ---: | ---: |");
    for (group, ratios) in groups {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!(
            "| {group} | {} | {} | {:.1} | {mean:.1} |",
            ratios.len(),
            ratios.iter().filter(|&&ratio| ratio < 2.0).count(),
            ratios.iter().copied().fold(f64::INFINITY, f64::min)
        );
    }
    rows.sort_by(|left, right| {
        left.ratio().unwrap_or(f64::INFINITY).total_cmp(&right.ratio().unwrap_or(f64::INFINITY))
    });
    println!("\n| workload | ratio | mdp, ms | peer, ms | fastest peer | command, ms | mdp, MB | peer, MB |");
    println!("| --- | ---: | ---: | ---: | --- | ---: | ---: | ---: |");
    rows.iter().for_each(|row| println!("{}", row.line()));
}
