//! A profile as text.

use super::Profile;
use super::summary::HEADINGS;
use super::units::{counted, percent, ratio, time};
use crate::Cast;

/// How many functions the table shows.
const ROWS: usize = 20;

impl Profile {
    /// The profile as lines for a terminal.
    pub fn table(&self, cast: &Cast) -> String {
        let Some(summary) = self.summary(cast) else {
            return "no profile: no rank started MPI\n".into();
        };
        let share = |part| percent(ratio(part, summary.total));
        let [least, most] = summary
            .extremes
            .map(|(process, spent)| format!("{} ({})", time(spent), cast.title(process)));
        let mut text = format!(
            "profile of {} over {}: {} of the run in MPI, {} waiting for other ranks\n\
             Outside MPI: from {least} to {most}, an imbalance of {}\n",
            counted(self.lives.len(), "rank"),
            time(summary.length),
            share(summary.in_mpi),
            share(summary.waiting),
            percent(summary.imbalance),
        );
        text.extend(self.caveat(&summary).map(|line| line + "\n"));
        text += &columns(
            HEADINGS,
            summary.rows.iter().take(ROWS).map(|row| self.cells(cast, &summary, row)),
        );
        if summary.rows.len() > ROWS {
            text += &format!("and {}\n", counted(summary.rows.len() - ROWS, "other function"));
        }
        let sizes = self.size_classes().into_iter().filter(|class| class.1 != [0; 2]);
        let sizes = sizes.map(|(most, counts)| {
            [format!("to {most}"), counts[0].to_string(), counts[1].to_string()]
        });
        if !self.sizes.is_empty() {
            text += &columns(["Size", "Messages", "Collectives"], sizes);
        }
        text
    }
}

/// An empty line, then a table whose first column is flush left and whose others are flush right.
fn columns<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let printable = |cell: String| cell.replace(char::is_control, "?");
    let rows: Vec<_> = [headings.map(String::from)]
        .into_iter()
        .chain(rows.map(|row| row.map(printable)))
        .collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [_; N] = std::array::from_fn(width);
    let mut text = String::from("\n");
    for row in &rows {
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            let gap = " ".repeat(width - cell.chars().count());
            text += &if column == 0 { format!("{cell}{gap}") } else { format!("  {gap}{cell}") };
        }
        text.push('\n');
    }
    text
}
