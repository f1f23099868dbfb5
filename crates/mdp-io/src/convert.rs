use std::path::Path;

use crate::{
    Column, Dataset, Format, Input, IoError, ReadOptions, Role, Table,
    load::{Opened, load_opened},
    read::RowBatch,
    save_tables,
    table::schema::{
        inference::{LOG_ROLES, TableKind},
        role::Hint,
    },
    write::format_for,
};

/// Saves one input in another format. Returns the model if it was written as one, and else `None`.
///
/// A model stays a model, and anything saved as `.npz` becomes one. A log, policy or initial distribution is copied row
/// by row with every named column; those with a role get its name and type.
///
/// # Errors
/// If the input cannot be read or the output written; an earlier file is then left whole.
pub fn convert(input: &Input, options: &ReadOptions, path: &Path) -> Result<Option<Dataset>, IoError> {
    let format = format_for(path)?;
    let in_input = |error: IoError| error.in_file(&input.name());
    options.validate()?;
    let mut reader = match Opened::new(input, options).map_err(in_input)? {
        Opened::Table(reader, TableKind::Log | TableKind::Distribution) if format != Format::Npz => reader,
        opened => {
            let dataset = load_opened(input.name(), opened, options)?;
            return dataset.save(path).map(|()| Some(dataset));
        }
    };
    reader.schema.restrict(&copied_roles()).map_err(in_input)?;
    reader.schema.keeps_all = true;
    save_tables(path, false, |write| {
        reader.scan(copy_batch, |batches| write(&Table::stack(&batches))).map(drop).map_err(in_input)
    })?;
    Ok(None)
}

fn copied_roles() -> Vec<Role> {
    [&LOG_ROLES[..], &[Role::Probability]].concat()
}

fn copy_batch(batch: &mut RowBatch) -> Result<Table, IoError> {
    let schema = batch.schema;
    let mut table = Table::default();
    for (index, header) in schema.headers.iter().enumerate().filter(|header| !header.1.trim().is_empty()) {
        let role = schema.role_of(index);
        let column = match role {
            Some(role @ Role::Step) => batch.numbers(role)?.map(Column::Numbers),
            // These are empty in a final observation.
            Some(role @ Role::Reward) => batch.read_numbers_or(role, f64::NAN)?.map(Column::Numbers),
            Some(role @ (Role::Weight | Role::Probability)) => {
                batch.amounts(role, Some(f64::NAN))?.map(Column::Numbers)
            }
            Some(role @ (Role::Terminated | Role::Truncated | Role::Done)) => {
                batch.read_flags_or_false(role)?.map(Column::Flags)
            }
            _ => Some(batch.texts(index, role.is_some_and(|role| role != Role::Time))),
        };
        // A column that the options exclude must not take its role back in the copy.
        let is_excluded = match Hint::from_header(header) {
            Some(Hint::Subject) => schema.is_given(Role::Episode) && !schema.has(Role::Episode),
            Some(Hint::Time) => schema.is_given(Role::Time),
            _ => Role::of_header(header).is_some_and(|role| copied_roles().contains(&role)),
        };
        let name = match role {
            Some(Role::Reset) => "autoreset".to_owned(),
            Some(role) => role.to_string(),
            None if is_excluded => format!("{} (unused)", header.trim()),
            None => header.trim().to_owned(),
        };
        table = table.with_optional(&name, column);
    }
    Ok(table)
}
