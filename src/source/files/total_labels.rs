//! The words by which a report announces a row of totals.

/// The longest word below, in bytes.
const LONGEST: usize = 15;

/// Whether a cell is just such a word. A last row with one, and little else, needs no arithmetic to be left out.
pub(super) fn is_bare_label(cell: &[u8]) -> bool {
    const LABELS: [&str; 7] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale"];
    let label = cell.trim_ascii();
    let label = label.strip_suffix(b":").unwrap_or(label);
    LABELS.iter().any(|known| label.eq_ignore_ascii_case(known.as_bytes()))
}

/// Whether a cell is a bare label, or one such word as `Subtotal`.
#[inline]
pub(super) fn is_only_label(cell: &[u8]) -> bool {
    is_total_word(cell.trim_ascii()) || is_bare_label(cell)
}

/// As `North Total` does. Few names do, while many start as `Total Wine` does.
pub(super) fn ends_with_total(cell: &[u8]) -> bool {
    words(cell).next_back().is_some_and(is_total_word)
}

#[inline]
fn words(cell: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    cell.split(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

/// Whether a cell starts or ends with such a word, as `North Total` and `Subtotal: 2024` do. It runs on every row.
#[inline]
pub(super) fn mentions_total(cell: &[u8]) -> bool {
    if cell.len() < 3 {
        return false;
    }
    let mut words = words(cell);
    words.next().is_some_and(is_total_word) || words.next_back().is_some_and(is_total_word)
}

#[inline]
fn is_total_word(word: &[u8]) -> bool {
    const UNSPACED: [&str; 7] = ["合計", "小計", "総計", "合计", "小计", "总计", "합계"];
    const CYRILLIC: [&str; 4] = ["Итого", "итого", "ИТОГО", "Всего"];
    if !word.is_ascii() {
        let is_the_word = CYRILLIC.iter().any(|known| word == known.as_bytes());
        return is_the_word || UNSPACED.iter().any(|known| word.ends_with(known.as_bytes()));
    }
    if word.len() < 3 || word.len() > LONGEST {
        return false;
    }
    let mut lowercase = [0; LONGEST];
    for (lower, letter) in lowercase.iter_mut().zip(word) {
        *lower = letter.to_ascii_lowercase();
    }
    matches!(
        &lowercase[..word.len()],
        b"total"
            | b"totals"
            | b"subtotal"
            | b"subtotals"
            | b"sum"
            | b"result"
            | b"totale"
            | b"subtotale"
            | b"totales"
            | b"totaux"
            | b"totaal"
            | b"subtotaal"
            | b"totalt"
            | b"summa"
            | b"suma"
            | b"summe"
            | b"gesamt"
            | b"gesamtsumme"
            | b"zwischensumme"
            | b"ergebnis"
            | b"teilergebnis"
            | b"gesamtergebnis"
    )
}
