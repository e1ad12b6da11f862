//! Aligned columns: wrapped to fit a terminal, and one line a row anywhere else.

use anyhow::Result;
use comfy_table::{Cell, ColumnConstraint, ContentArrangement, Width, presets};

use super::{one_line, say};

const GAP: u16 = 2;

/// It can be printed in parts, and its columns never narrow from one to the next.
pub struct Table {
    rows: Vec<Vec<Cell>>,
    widths: Vec<u16>,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        let mut table = Self { rows: Vec::new(), widths: vec![0; header.len()] };
        table.add(header.iter());
        table
    }

    /// An empty cell gets a dash, so that a script finds every column.
    pub fn add(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let shown = |text: String| {
            let breaks_at = if text.contains(' ') { ' ' } else { ',' };
            Cell::new(if text.is_empty() { "-" } else { &text }).set_delimiter(breaks_at)
        };
        self.rows.push(cells.into_iter().map(|cell| shown(one_line(cell.as_ref()))).collect());
    }

    /// Prints the rows that have not been printed yet.
    pub fn print(&mut self) -> Result<()> {
        if self.rows.is_empty() { Ok(()) } else { say(self.render(comfy_table::Table::new().width())) }
    }

    fn render(&mut self, room: Option<u16>) -> String {
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING).add_rows(std::mem::take(&mut self.rows));
        for (width, needed) in self.widths.iter_mut().zip(table.column_max_content_widths()) {
            *width = needed.max(*width);
        }
        let total: usize = self.widths.iter().map(|width| usize::from(*width) + usize::from(GAP)).sum();
        match room.filter(|room| (1..total).contains(&usize::from(*room))) {
            Some(room) => table.set_content_arrangement(ContentArrangement::Dynamic).set_width(room),
            None => table.set_constraints(
                (self.widths.iter())
                    .map(|width| ColumnConstraint::LowerBoundary(Width::Fixed(width.saturating_add(GAP)))),
            ),
        };
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, GAP)));
        table.trim_fmt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_rows_line_up_with_earlier_ones() {
        let mut table = Table::new(&["NAME", "STATE"]);
        table.add(["a-long-name", ""]);
        assert_eq!(table.render(None), "NAME         STATE\na-long-name  -");
        table.add(["b", "two\nlines"]);
        assert_eq!(table.render(None), "b            two lines");
    }

    #[test]
    fn a_long_cell_wraps_to_fit_a_terminal_and_loses_nothing() {
        let mut table = Table::new(&["NAME", "MESSAGE"]);
        table.add(["eu-west-1", &"word ".repeat(30)]);
        let shown = table.render(Some(40));
        assert!(shown.lines().all(|line| line.len() <= 40), "{shown}");
        assert_eq!((shown.matches("word").count(), shown.contains("eu-west-1")), (30, true));
    }
}
