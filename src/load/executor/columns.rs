//! Which of the dataset's attributes a source has, by which a column that has vanished is noticed.

use super::intake::Intake;
use crate::model::{Attribute, Name, Origin, PushOperation, Result, find_name};

/// The columns of a source that has just been read.
pub(super) struct SourceColumns {
    /// The attributes that have values from it once the step is done.
    pub kept: Vec<Name>,
    /// Those that it had, and no longer has.
    pub vanished: Vec<Name>,
}

/// Fails if the definition names a column that has vanished.
pub(super) fn compare_columns(intake: &Intake) -> Result<SourceColumns> {
    let plan = intake.around.plan;
    let had = |attribute: &Attribute| !plan.source.is_named() || plan.state.columns.contains(&attribute.name);
    let (mut shown, mut lacking) = (Vec::new(), Vec::new());
    for (attribute, is_shown) in intake.typer.attributes() {
        if is_shown {
            shown.push(attribute);
        } else if had(&attribute) {
            lacking.push(attribute);
        }
    }
    let missed = names(lacking.iter().filter(|attribute| attribute.origin == Origin::Source));
    if plan.step.push == Some(PushOperation::Upsert) && intake.merge.counts.updated > 0 && !missed.is_empty() {
        intake.around.reporter.warn(format!(
            "the upsert lacks `{}`, which it empties in the rows that it replaces; `update` changes only the columns sent",
            missed.join("`, `")
        ));
    }
    // A source with no rows may show no columns either.
    let has_shown_its_columns = intake.has_asked_for_rows && !shown.is_empty();
    let is_patch = plan.step.push.is_some() && !plan.step.replaces();
    let vanished = if has_shown_its_columns && !is_patch { missed } else { Vec::new() };
    for (setting, name) in plan.step.definition.required() {
        if find_name(name, vanished.iter().map(|name| &**name)).is_some() {
            bail!(SchemaChanged, "the column `{name}`, which `{setting}` names, has vanished from the source");
        }
    }

    let replaces_every_row = plan.step.starts_empty || (plan.step.replaces() && plan.step.scopes.is_empty());
    let kept = if plan.step.push.is_some() && plan.source.can_be_read() && !plan.step.starts_empty {
        // What is pushed says nothing of the columns that the source's own reads will show.
        names(shown.iter().chain(&lacking).filter(|attribute| had(attribute)))
    } else if replaces_every_row && has_shown_its_columns {
        names(shown.iter())
    } else {
        names(shown.iter().chain(&lacking))
    };
    Ok(SourceColumns { kept, vanished })
}

fn names<'a>(attributes: impl Iterator<Item = &'a Attribute>) -> Vec<Name> {
    attributes.map(|attribute| attribute.name.clone()).collect()
}
