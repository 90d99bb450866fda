//! The sample: a small payables database of invented organisations, suppliers, invoices and payments.

use std::path::Path;

use jiff::ToSpan;
use jiff::civil::{Date, DateTime};
use rusqlite::{Connection, Transaction, params};

use crate::model::{AtPath, Result, Time, time};

const INVOICES: i64 = 6_000;
const FIRST_DAY: Date = jiff::civil::date(2023, 1, 1);
const TABLES: &str = "
    CREATE TABLE suppliers (supplier_id INTEGER PRIMARY KEY, name TEXT, category TEXT, city TEXT, country TEXT, changed_on DATETIME);
    CREATE TABLE invoices (
        invoice_id INTEGER PRIMARY KEY, invoice_number TEXT, org_code TEXT, fiscal_year INTEGER, supplier_id INTEGER,
        description TEXT, status TEXT, amount DECIMAL(12, 2), invoice_date DATE, due_date DATE, updated_at DATETIME);
    CREATE INDEX invoices_by_change ON invoices (updated_at);
    CREATE TABLE invoice_lines (
        invoice_id INTEGER REFERENCES invoices, line_number INTEGER, item TEXT, quantity INTEGER, unit_price DECIMAL(12, 2),
        updated_at DATETIME, PRIMARY KEY (invoice_id, line_number));
    CREATE TABLE payments (
        payment_id INTEGER PRIMARY KEY, invoice_id INTEGER REFERENCES invoices, paid_on DATE, amount DECIMAL(12, 2), method TEXT,
        updated_at DATETIME);";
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

/// Writes the database, dated up to today. It appears whole or not at all.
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
    let now = time::civil_time(Time::now().0);
    for id in 1..=INVOICES {
        let invoice = Invoice::new(id, now);
        invoice.insert(&transaction)?;
        invoice.insert_lines(&transaction)?;
        invoice.insert_payments(&transaction)?;
    }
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

/// The same for the same invoice and salt.
fn pick(id: i64, salt: u64, choices: usize) -> usize {
    (xxhash_rust::xxh3::xxh3_64_with_seed(&id.to_le_bytes(), salt) % choices as u64) as usize
}

fn money(cents: usize) -> f64 {
    cents as f64 / 100.0
}

struct Invoice {
    id: i64,
    date: Date,
    due: Date,
    supplier: usize,
    status: &'static str,
    cents: usize,
    now: DateTime,
}

impl Invoice {
    fn new(id: i64, now: DateTime) -> Self {
        let days = f64::from((now.date() - FIRST_DAY).get_days());
        // Business grows over the years.
        let date = FIRST_DAY + ((days * (id as f64 / INVOICES as f64).powf(0.7)) as i64).days();
        let age = (now.date() - date).get_days() as usize;
        let status = match pick(id, 3, 100) {
            0..2 => "Cancelled",
            2..5 if age < 120 => "On hold",
            // The older an invoice, the likelier it is paid.
            chance if chance < 6 + 90_000 / (age * age + 1_000) && age < 200 => "Open",
            _ => "Paid",
        };
        Self {
            id,
            date,
            due: date + [14, 30, 60][pick(id, 8, 3)].days(),
            supplier: pick(id, 1, SUPPLIERS).min(pick(id, 2, SUPPLIERS)),
            status,
            cents: 2_500 + pick(id, 4, 40_000) * (1 + pick(id, 5, 6).pow(2)),
            now,
        }
    }

    fn goods(&self) -> [&'static str; 3] {
        TRADES[self.supplier % TRADES.len()].goods
    }

    /// Within working hours, and an hour ago at the latest, so that a first incremental load finds nothing new.
    fn stamp(&self, day: Date) -> String {
        let time = day.at(8 + pick(self.id, 9, 10) as i8, pick(self.id, 10, 60) as i8, 0, 0);
        time.min(self.now - 1.hour()).strftime("%F %H:%M:00").to_string()
    }

    fn insert(&self, transaction: &Transaction) -> rusqlite::Result<()> {
        let Self { id, date, .. } = *self;
        // A few invoices name a supplier who has not arrived, to show placeholders.
        let supplier_id = if id > INVOICES - 3 { 99 } else { self.supplier as i64 + 1 };
        let values = params![
            id,
            format!("INV-{}-{id:05}", date.year()),
            ["204", "204", "458", "887"][pick(id, 6, 4)],
            date.year(),
            supplier_id,
            self.goods()[pick(id, 7, 3)],
            self.status,
            money(self.cents),
            date.to_string(),
            self.due.to_string(),
            self.stamp(date),
        ];
        transaction.execute("INSERT INTO invoices VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    /// They add up to its amount.
    fn insert_lines(&self, transaction: &Transaction) -> rusqlite::Result<()> {
        let count = 1 + pick(self.id, 11, 3);
        let mut rest = self.cents;
        for line in 0..count {
            let is_last = line + 1 == count;
            let quantity = if is_last { 1 } else { 2 + pick(self.id, 12 + line as u64, 20) };
            let price = if is_last { rest } else { rest / 2 / quantity };
            rest -= price * quantity;
            let item = self.goods()[(pick(self.id, 7, 3) + line) % 3];
            let values = params![self.id, line as i64 + 1, item, quantity as i64, money(price), self.stamp(self.date)];
            transaction.execute("INSERT INTO invoice_lines VALUES (?, ?, ?, ?, ?, ?)", values)?;
        }
        Ok(())
    }

    /// One in five is paid in two parts, and while it is open only the first has been.
    fn insert_payments(&self, transaction: &Transaction) -> rusqlite::Result<()> {
        let deposit = if pick(self.id, 15, 5) == 0 { self.cents * 3 / 10 } else { 0 };
        let settled_on = self.due + (pick(self.id, 16, 24) as i64 - 12).days();
        let payments = match self.status {
            "Paid" => vec![(self.date, deposit), (settled_on, self.cents - deposit)],
            "Open" => vec![(self.date, deposit)],
            _ => Vec::new(),
        };
        for (day, cents) in payments.into_iter().filter(|(_, cents)| *cents > 0) {
            let day = day.min(self.now.date());
            let method = ["Transfer", "Transfer", "Direct debit", "Card"][pick(self.id, 17, 4)];
            let values = params![self.id, day.to_string(), money(cents), method, self.stamp(day)];
            transaction.execute("INSERT INTO payments VALUES (NULL, ?, ?, ?, ?, ?)", values)?;
        }
        Ok(())
    }
}
