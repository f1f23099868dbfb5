//! The real binary, run in a scratch folder as a user would run it.

mod confidence;
mod control;
mod evaluation;
mod files;
mod manners;
mod manual;
mod outputs;
mod robust;
mod schema;
mod scratch;
mod worlds;
