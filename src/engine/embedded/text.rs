//! Word search: a tantivy index of each segment's distinct strings.
//!
//! Document `n` holds entry `n` of every searched column's dictionary, each in a field of its own. So a string is
//! tokenized once however many rows repeat it, and a word leads straight to the codes that hold it.

use std::path::Path;
use std::sync::Arc;

use tantivy::directory::{RamDirectory, TerminatingWrite};
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::tokenizer::{TokenizerManager, WhitespaceTokenizer};
use tantivy::{Directory, Index, SegmentReader, TantivyDocument};

use crate::engine::words::for_each_term;
use crate::model::Dictionary;
use crate::model::scan::Term;

const TOKENIZER: &str = "words";

/// The index's files, packed into one run of bytes. Field `n` is `columns[n]`.
pub(super) fn build(columns: &[Arc<Dictionary>]) -> tantivy::Result<Vec<u8>> {
    let indexing = TextFieldIndexing::default().set_tokenizer(TOKENIZER).set_fieldnorms(false);
    let options = TextOptions::default().set_indexing_options(indexing.set_index_option(IndexRecordOption::Basic));
    let mut schema = Schema::builder();
    let fields: Vec<Field> =
        (0..columns.len()).map(|at| schema.add_text_field(&format!("c{at}"), options.clone())).collect();
    let tokenizers = TokenizerManager::new();
    tokenizers.register(TOKENIZER, WhitespaceTokenizer::default());
    let directory = RamDirectory::create();
    let documents = columns.iter().map(|column| column.len()).max().unwrap_or(0);
    // The budget only sizes the first hash table, which grows as it must.
    let budget = 100_000 + documents * 100;
    let settings = tantivy::IndexSettings { docstore_compress_dedicated_thread: false, ..Default::default() };
    let builder = Index::builder().schema(schema.build()).settings(settings).tokenizers(tokenizers);
    let mut writer = builder.single_segment_index_writer(directory.clone(), budget)?;
    let mut terms = String::new();
    for entry in 0..documents {
        let mut document = TantivyDocument::new();
        for (field, column) in fields.iter().zip(columns) {
            if entry < column.len() {
                terms.clear();
                for_each_term(column.get(entry), |term| terms.extend([term, " "]));
                document.add_text(*field, &terms);
            }
        }
        writer.add_document(document)?;
    }
    let mut names_and_lengths = Vec::new();
    let mut files = Vec::new();
    let index = writer.finalize()?;
    for path in index.directory().list_managed_files() {
        // The store takes five bytes for each document though none has a stored field. It must exist, but is never read.
        if path.extension().is_some_and(|ending| ending == "store") {
            index.directory().delete(&path).map_err(std::io::Error::other)?;
            index.directory().open_write(&path)?.terminate()?;
        }
        let file = directory.atomic_read(&path)?;
        names_and_lengths.push((path.to_string_lossy().into_owned(), file.len()));
        files.push(file);
    }
    let mut bytes = postcard::to_stdvec(&names_and_lengths).map_err(std::io::Error::other)?;
    for file in files {
        bytes.extend(file);
    }
    Ok(bytes)
}

pub(super) struct TextIndex {
    reader: SegmentReader,
}

impl TextIndex {
    pub(super) fn open(bytes: &[u8]) -> tantivy::Result<Self> {
        let (files, mut rest) =
            postcard::take_from_bytes::<Vec<(&str, usize)>>(bytes).map_err(std::io::Error::other)?;
        let directory = RamDirectory::create();
        for (name, length) in files {
            directory.atomic_write(Path::new(name), &rest[..length])?;
            rest = &rest[length..];
        }
        let segment = Index::open(directory)?.searchable_segments()?.pop();
        let segment = segment.ok_or_else(|| std::io::Error::other("the text index has no segment"))?;
        Ok(Self { reader: SegmentReader::open(&segment)? })
    }

    /// Calls `visit` with a column's terms that start with `start`, until it gives false.
    pub(super) fn visit_terms(
        &self,
        field: u32,
        start: &str,
        visit: &mut dyn FnMut(&str) -> bool,
    ) -> tantivy::Result<()> {
        let index = self.reader.inverted_index(Field::from_field_id(field))?;
        let mut terms = index.terms().range().ge(start).into_stream()?;
        while terms.advance()
            && terms.key().starts_with(start.as_bytes())
            && visit(&String::from_utf8_lossy(terms.key()))
        {}
        Ok(())
    }

    /// The codes of a column's strings that hold the term. Sorted.
    pub(super) fn codes(&self, field: u32, Term { text: word, is_prefix }: &Term) -> tantivy::Result<Vec<u32>> {
        let index = self.reader.inverted_index(Field::from_field_id(field))?;
        let mut end = word.as_bytes().to_vec();
        if *is_prefix {
            // No UTF-8 has this byte, so it sorts after every word that starts with this one.
            end.push(0xff);
        }
        let mut terms = index.terms().range().ge(word).le(&end).into_stream()?;
        let mut codes = Vec::new();
        while terms.advance() {
            let mut postings = index.read_block_postings_from_terminfo(terms.value(), IndexRecordOption::Basic)?;
            while !postings.docs().is_empty() {
                codes.extend(postings.docs().iter().map(|entry| entry + 1));
                postings.advance();
            }
        }
        codes.sort_unstable();
        codes.dedup();
        Ok(codes)
    }
}
