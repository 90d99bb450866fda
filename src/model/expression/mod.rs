//! Expressions in SQL: reading them, giving them types, and computing them a column at a time.
//!
//! `parse.rs` makes a [`Syntax`] of the text. `check.rs` asks a [`Scope`] what its names stand for and makes a typed
//! [`Expression`], which `evaluate.rs` computes from one [`Vector`] for each of its inputs.

mod arithmetic;
mod casts;
mod check;
mod evaluate;
mod functions;
mod interval;
mod logic;
mod numbers;
mod operand;
mod operator;
mod parse;
mod syntax;
mod template;
mod texts;
mod times;
mod typed;
mod vector;
mod written;

pub(crate) use check::{Scope, check, check_condition};
pub(crate) use evaluate::Evaluation;
pub(crate) use interval::Interval;
pub(crate) use operator::{Comparison, Operator};
pub(crate) use syntax::{MetricCall, Syntax};
pub(crate) use template::combine;
pub(crate) use typed::{Expression, Term};
pub(crate) use vector::{Fault, State, Vector};
pub(crate) use written::Written;
