use std::{
    path::PathBuf,
    process::{Command, Output, Stdio},
};

use tempfile::TempDir;

pub struct Scratch(TempDir);

/// A folder that holds `in.csv`.
pub fn input(content: impl AsRef<[u8]>) -> Scratch {
    Scratch(TempDir::new().unwrap()).with("in.csv", content)
}

impl Scratch {
    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mdp"));
        command.args(arguments.split(' ')).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    fn finish(&self, arguments: &str) -> (Option<i32>, String, String) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
    }

    /// The output and the summary of a run that succeeds.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> (String, String) {
        let (status, output, summary) = self.finish(arguments);
        assert_eq!(status, Some(0), "{summary}");
        (output, summary)
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("{arguments} --format json")).0).unwrap()
    }

    /// Checks the rows of the output, given with spaces between them; numbers to 8 digits.
    #[track_caller]
    pub fn gives(&self, arguments: &str, expected: &str) {
        let output = self.run(arguments).0;
        let cells = |row: &str| row.split(',').map(str::to_owned).collect::<Vec<_>>();
        let (found, expected): (Vec<_>, Vec<_>) =
            (output.lines().skip(1).map(cells).collect(), expected.split(' ').map(cells).collect());
        let is_same = |(found, expected): (&String, &String)| {
            let numbers = found.parse::<f64>().ok().zip(expected.parse::<f64>().ok());
            found == expected
                || numbers.is_some_and(|(found, expected)| {
                    (found - expected).abs() <= 1e-8 * expected.abs().max(1.0) && expected.is_finite()
                })
        };
        let has_shape = found.iter().map(Vec::len).eq(expected.iter().map(Vec::len));
        assert!(has_shape && found.iter().flatten().zip(expected.iter().flatten()).all(is_same), "{output}");
    }

    /// Checks that a run fails with this status and a message that holds every one of the parts.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, parts: &[&str]) {
        let (found, _, message) = self.finish(arguments);
        assert_eq!(found, Some(status), "{message}");
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }
}
