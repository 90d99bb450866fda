//! The sample: a small payables database of invented organisations, suppliers and invoices.

use std::path::Path;

use jiff::ToSpan;
use rusqlite::{Connection, Transaction, params};

use crate::model::{AtPath, Result};

const INVOICES: i64 = 6_000;
const TABLES: &str = "
    CREATE TABLE suppliers (supplier_id INTEGER PRIMARY KEY, name TEXT, category TEXT, city TEXT, country TEXT, changed_on DATETIME);
    CREATE TABLE invoices (
        invoice_id INTEGER PRIMARY KEY, invoice_number TEXT, org_code TEXT, fiscal_year INTEGER, supplier_id INTEGER,
        description TEXT, status TEXT, amount DECIMAL(12, 2), invoice_date DATE, due_date DATE, updated_at DATETIME);
    CREATE INDEX invoices_by_change ON invoices (updated_at);";
const BRANDS: [&str; 12] = [
    "Acme",
    "Alder",
    "Bluefin",
    "Cobalt",
    "Driftwood",
    "Ember",
    "Foxglove",
    "Granite",
    "Harbour",
    "Ironbark",
    "Juniper",
    "Kestrel",
];

struct Trade {
    category: &'static str,
    /// The word that ends its suppliers' names.
    name_ending: &'static str,
    goods: [&'static str; 3],
}

const TRADES: [Trade; 5] = [
    Trade {
        category: "Hardware",
        name_ending: "Fasteners",
        goods: ["Steel bolts and washers", "Hinges and brackets", "Anchor bolt kits"],
    },
    Trade {
        category: "Logistics",
        name_ending: "Freight",
        goods: ["Pallet delivery", "Customs clearance", "Warehouse storage"],
    },
    Trade {
        category: "Software",
        name_ending: "Systems",
        goods: ["Annual licences", "Support contract", "Cloud hosting"],
    },
    Trade {
        category: "Facilities",
        name_ending: "Services",
        goods: ["Office cleaning", "Lift maintenance", "Café supplies"],
    },
    Trade {
        category: "Packaging",
        name_ending: "Paper",
        goods: ["Cardboard boxes", "Printed labels", "Protective wrap"],
    },
];
const SUPPLIERS: usize = BRANDS.len() * TRADES.len();
/// Cities and their countries.
const PLACES: [(&str, &str); 8] = [
    ("Lyon", "France"),
    ("Paris", "France"),
    ("Hamburg", "Germany"),
    ("München", "Germany"),
    ("Leeds", "United Kingdom"),
    ("Chicago", "United States"),
    ("Austin", "United States"),
    ("Osaka", "Japan"),
];

/// Writes the database, the same every time. It appears whole or not at all.
pub(crate) fn write(path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder).at_path(folder)?;
    let partial = tempfile::NamedTempFile::new_in(folder).at_path(folder)?;
    fill(&mut Connection::open(partial.path()).at_path(path)?).at_path(path)?;
    partial.persist(path).map(drop).at_path(path)
}

fn fill(connection: &mut Connection) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    transaction.execute_batch(TABLES)?;
    insert_suppliers(&transaction)?;
    insert_invoices(&transaction)?;
    transaction.commit()
}

fn insert_suppliers(transaction: &Transaction) -> rusqlite::Result<()> {
    for supplier in 0..SUPPLIERS {
        let trade = &TRADES[supplier % TRADES.len()];
        let (city, country) = PLACES[supplier * 3 % PLACES.len()];
        let name = format!("{} {}", BRANDS[supplier / TRADES.len()], trade.name_ending);
        let values = params![supplier as i64 + 1, name, trade.category, city, country, "2022-12-01 09:00:00"];
        transaction.execute("INSERT INTO suppliers VALUES (?, ?, ?, ?, ?, ?)", values)?;
    }
    Ok(())
}

fn insert_invoices(transaction: &Transaction) -> rusqlite::Result<()> {
    for id in 1..=INVOICES {
        let pick = |salt: u64, choices: usize| {
            (xxhash_rust::xxh3::xxh3_64_with_seed(&id.to_le_bytes(), salt) % choices as u64) as usize
        };
        // Three years, over which business grows.
        let date = jiff::civil::date(2023, 1, 1) + ((1_095.0 * (id as f64 / INVOICES as f64).powf(0.85)) as i64).days();
        let supplier = pick(1, SUPPLIERS).min(pick(2, SUPPLIERS));
        let status = match pick(3, 100) {
            0..2 => "Cancelled",
            2..5 => "On hold",
            chance if chance < 10 || (id > INVOICES - 500 && chance < 70) => "Open",
            _ => "Paid",
        };
        // A few invoices name a supplier who has not arrived, to show placeholders.
        let supplier_id = if id > INVOICES - 3 { 99 } else { supplier as i64 + 1 };
        let cents = 2_500 + pick(4, 40_000) * (1 + pick(5, 6).pow(2));
        let values = params![
            id,
            format!("INV-{}-{id:05}", date.year()),
            ["204", "204", "458", "887"][pick(6, 4)],
            date.year(),
            supplier_id,
            TRADES[supplier % TRADES.len()].goods[pick(7, 3)],
            status,
            cents as f64 / 100.0,
            date.to_string(),
            (date + [14, 30, 60][pick(8, 3)].days()).to_string(),
            format!("{date} {:02}:{:02}:00", 8 + pick(9, 10), pick(10, 60)),
        ];
        transaction.execute("INSERT INTO invoices VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
    }
    Ok(())
}
