//! Reads an expression with `sqlparser`, and keeps of SQL what Liveset computes.

use sqlparser::ast::{
    self, BinaryOperator, CastKind, CeilFloorKind, CharacterLength, DataType, DateTimeField, DuplicateTreatment,
    ExactNumberInfo, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, InTarget, Spanned, TrimWhereField,
    UnaryOperator,
};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, Tokenizer};

use super::interval::Interval;
use super::operator::{Comparison, FUNCTIONS, Operator, Target, Unit};
use super::syntax::{MetricCall, Node, Syntax, at_position};
use crate::model::decimal::{self, Decimal};
use crate::model::query::Function;
use crate::model::{AttributeType, Error, Result, limits, suggest};

/// For the longest chain of operators, which `sqlparser` builds, prints and drops by recursion. Only what is used of it
/// takes memory.
const STACK_BYTES: usize = 64 << 20;
const QUOTED_CHARACTERS: usize = 60;

pub(super) fn parse(text: &str) -> Result<Syntax> {
    if text.chars().count() > limits::EXPRESSION_CHARS {
        bail!(LimitExceeded, "the expression is longer than the limit of {} characters", limits::EXPRESSION_CHARS);
    }
    let reader = Reader { text, depth: 0 };
    stacker::grow(STACK_BYTES, || reader.read(&reader.sql()?))
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    text: &'a str,
    depth: usize,
}

fn too_deep() -> Error {
    fault!(LimitExceeded, "the expression is nested deeper than the limit of {} levels", limits::EXPRESSION_DEPTH)
}

fn apply(position: usize, operator: Operator, operands: Vec<Syntax>) -> Syntax {
    Syntax { position, node: Node::Apply(operator, operands) }
}

/// It starts where its first operand does.
fn combine(operator: Operator, operands: Vec<Syntax>) -> Syntax {
    apply(operands[0].position, operator, operands)
}

fn negated_if(negated: bool, syntax: Syntax) -> Syntax {
    if negated { combine(Operator::Not, vec![syntax]) } else { syntax }
}

impl Reader<'_> {
    fn sql(self) -> Result<Expr> {
        let dialect = PostgreSqlDialect {};
        let tokens = Tokenizer::new(&dialect, self.text)
            .tokenize_with_location()
            .map_err(|error| self.refuse(error.location, error.message.to_lowercase()))?;
        let mut parser =
            Parser::new(&dialect).with_recursion_limit(limits::EXPRESSION_DEPTH).with_tokens_with_locations(tokens);
        let sql = parser.parse_expr().map_err(|error| self.reword(error))?;
        let next = parser.peek_token();
        if next.token != Token::EOF {
            return Err(self.refuse(next.span.start, format!("expected an operator or the end, found `{next}`")));
        }
        Ok(sql)
    }

    /// The parser puts the place at the end of its message, unless that is the end of the text.
    fn reword(self, error: ParserError) -> Error {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
            return too_deep();
        };
        let (message, place) = message.rsplit_once(" at Line: ").unwrap_or((&message, ""));
        let (line, column) = place.split_once(", Column: ").unwrap_or_default();
        let location = Location::new(line.parse().unwrap_or(0), column.parse().unwrap_or(0));
        self.refuse(
            location,
            message.replace("Expected:", "expected").replace("found:", "found").replace("EOF", "the end"),
        )
    }

    /// An empty location is the end.
    fn position(self, location: Location) -> usize {
        let Some(lines_before) = location.line.checked_sub(1) else { return self.text.chars().count() + 1 };
        let before = self.text.split_inclusive('\n').take(lines_before as usize);
        before.map(|line| line.chars().count()).sum::<usize>() + location.column as usize
    }

    fn refuse(self, location: Location, message: String) -> Error {
        at_position(self.position(location), fault!(InvalidQuery, "{message}"))
    }

    fn unsupported(self, sql: &Expr) -> Error {
        let start: String = sql.to_string().chars().take(QUOTED_CHARACTERS).collect();
        self.refuse(sql.span().start, format!("`{start}` is not something that an expression can have"))
    }

    fn read_all<'s>(self, all: impl IntoIterator<Item = &'s Expr>) -> Result<Vec<Syntax>> {
        all.into_iter().map(|sql| self.read(sql)).collect()
    }

    fn read(self, sql: &Expr) -> Result<Syntax> {
        if self.depth >= limits::EXPRESSION_DEPTH {
            return Err(too_deep());
        }
        Self { depth: self.depth + 1, ..self }.translate(sql)
    }

    fn translate(self, sql: &Expr) -> Result<Syntax> {
        let of_one = |operator, operand: &Expr| Ok(combine(operator, vec![self.read(operand)?]));
        match sql {
            Expr::Identifier(part) => Ok(self.name(std::slice::from_ref(part))),
            Expr::CompoundIdentifier(parts) => Ok(self.name(parts)),
            Expr::Nested(inner) => self.read(inner),
            Expr::Value(value) => self.literal(value),
            Expr::TypedString(typed) => cast(self.literal(&typed.value)?, &typed.data_type),
            Expr::Interval(interval) if interval.last_field.is_none() => self.interval(interval),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => of_one(Operator::Negate, expr),
            Expr::UnaryOp { op: UnaryOperator::Plus, expr } => self.read(expr),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => of_one(Operator::Not, expr),
            Expr::BinaryOp { left, op, right } => match binary(op) {
                Some(operator) => Ok(combine(operator, self.read_all([&**left, right])?)),
                None => Err(self.unsupported(sql)),
            },
            Expr::IsNull(operand) => of_one(Operator::IsNull, operand),
            Expr::IsNotNull(operand) => Ok(negated_if(true, of_one(Operator::IsNull, operand)?)),
            Expr::In { expr, target: InTarget::List(list), negated, global: false } => {
                Ok(negated_if(*negated, combine(Operator::In, self.read_all([&**expr].into_iter().chain(list))?)))
            }
            Expr::Between { expr, negated, low, high } => Ok(negated_if(*negated, self.between(expr, low, high)?)),
            Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
                Ok(negated_if(*negated, combine(Operator::Like, self.read_all([&**expr, pattern])?)))
            }
            Expr::ILike { negated, any: false, expr, pattern, escape_char: None } => {
                let lowered = vec![of_one(Operator::Lower, expr)?, of_one(Operator::Lower, pattern)?];
                Ok(negated_if(*negated, combine(Operator::Like, lowered)))
            }
            Expr::Case { case_token, operand, conditions, else_result, .. } => {
                let position = self.position(case_token.0.span.start);
                self.case(position, operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Cast { kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, format: None } => {
                cast(self.read(expr)?, data_type)
            }
            Expr::Extract { field, expr, .. } => {
                let time = self.read(expr)?;
                let unit =
                    unit(field.to_string().trim_matches('\''), &Unit::EXTRACTED).map_err(|error| time.blame(error))?;
                Ok(combine(Operator::Extract(unit), vec![time]))
            }
            Expr::Ceil { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                of_one(Operator::Ceil, expr)
            }
            Expr::Floor { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                of_one(Operator::Floor, expr)
            }
            Expr::Substring { expr, substring_from, substring_for, .. } => {
                self.substring(expr, substring_from.as_deref(), substring_for.as_deref())
            }
            Expr::Trim { expr, trim_where, trim_what, trim_characters }
                if trim_characters.as_ref().is_none_or(|list| list.len() == 1) =>
            {
                let mut operands = vec![self.read(expr)?];
                let listed = trim_characters.as_ref().and_then(|list| list.first());
                if let Some(characters) = trim_what.as_deref().or(listed) {
                    operands.push(self.read(characters)?);
                }
                let leading = *trim_where != Some(TrimWhereField::Trailing);
                let trailing = *trim_where != Some(TrimWhereField::Leading);
                Ok(combine(Operator::Trim { leading, trailing }, operands))
            }
            Expr::Function(function) => self.call(function)?.ok_or_else(|| self.unsupported(sql)),
            _ => Err(self.unsupported(sql)),
        }
    }

    fn name(self, parts: &[ast::Ident]) -> Syntax {
        let name = parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".");
        Syntax { position: self.position(parts[0].span.start), node: Node::Name(name) }
    }

    fn literal(self, literal: &ast::ValueWithSpan) -> Result<Syntax> {
        let refuse = |problem: &str| self.refuse(literal.span.start, format!("`{literal}` {problem}"));
        let node = match &literal.value {
            ast::Value::Null => Node::Null,
            ast::Value::Boolean(boolean) => Node::Boolean(*boolean),
            ast::Value::SingleQuotedString(text) => Node::Quoted(text.clone()),
            ast::Value::Number(digits, _) => match Decimal::parse(digits) {
                Some(number) if number.units <= decimal::MAX_COMPUTED && number.scale <= decimal::MOST_DECIMALS => {
                    Node::Number(number)
                }
                _ => return Err(refuse("has more digits than an exact number can")),
            },
            _ => return Err(refuse("is not a number, a text in single quotes, true, false or null")),
        };
        Ok(Syntax { position: self.position(literal.span.start), node })
    }

    /// `interval '1 month'`, or `interval '1' month`.
    fn interval(self, interval: &ast::Interval) -> Result<Syntax> {
        let value = self.read(&interval.value)?;
        let Node::Quoted(text) = &value.node else {
            return Err(value.blame(fault!(InvalidQuery, "write an interval as `interval '30 days'`")));
        };
        let unit = interval.leading_field.as_ref().map(ToString::to_string).unwrap_or_default();
        let interval = Interval::parse(format!("{text} {unit}").trim()).map_err(|error| value.blame(error))?;
        Ok(Syntax { node: Node::Interval(interval), ..value })
    }

    /// With no `start`, it starts at the first character.
    fn substring(self, text: &Expr, start: Option<&Expr>, length: Option<&Expr>) -> Result<Syntax> {
        let text = self.read(text)?;
        let start = match start {
            Some(start) => self.read(start)?,
            None => Syntax { position: text.position, node: Node::Number(Decimal { units: 1, scale: 0 }) },
        };
        let mut operands = vec![text, start];
        if let Some(length) = length {
            operands.push(self.read(length)?);
        }
        Ok(combine(Operator::Substring, operands))
    }

    fn between(self, operand: &Expr, low: &Expr, high: &Expr) -> Result<Syntax> {
        let operand = self.repeated(operand)?;
        let from = combine(Operator::Compare(Comparison::AtLeast), vec![operand.clone(), self.read(low)?]);
        let until = combine(Operator::Compare(Comparison::AtMost), vec![operand, self.read(high)?]);
        Ok(combine(Operator::And, vec![from, until]))
    }

    /// Reads an operand that is going to be copied. Copies within copies would grow without bound.
    fn repeated(self, sql: &Expr) -> Result<Syntax> {
        let operand = self.read(sql)?;
        if size(&operand) > limits::REPEATED_TERMS {
            let error = fault!(
                LimitExceeded,
                "what BETWEEN or CASE compares has more than the limit of {} terms; make it a computed attribute",
                limits::REPEATED_TERMS
            );
            return Err(operand.blame(error));
        }
        Ok(operand)
    }

    fn case(
        self,
        position: usize,
        compared: Option<&Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&Expr>,
    ) -> Result<Syntax> {
        let compared = compared.map(|sql| self.repeated(sql)).transpose()?;
        let mut operands = Vec::new();
        for branch in branches {
            let condition = self.read(&branch.condition)?;
            operands.push(match &compared {
                Some(compared) => {
                    apply(condition.position, Operator::Compare(Comparison::Equal), vec![compared.clone(), condition])
                }
                None => condition,
            });
            operands.push(self.read(&branch.result)?);
        }
        operands.push(match otherwise {
            Some(sql) => self.read(sql)?,
            None => Syntax { position, node: Node::Null },
        });
        Ok(apply(position, Operator::Case, operands))
    }

    /// `None` for a form of call that is not supported.
    fn call(self, call: &ast::Function) -> Result<Option<Syntax>> {
        let written = call.name.to_string();
        let name = written.to_lowercase();
        let position = self.position(call.name.span().start);
        let list = match &call.args {
            FunctionArguments::List(list) if list.clauses.is_empty() => list,
            FunctionArguments::None if name == "current_date" => {
                return Ok(Some(apply(position, Operator::CurrentDate, Vec::new())));
            }
            // SQL has other functions without brackets, such as `user`. Here they are attributes.
            FunctionArguments::None => return Ok(Some(Syntax { position, node: Node::Name(written) })),
            _ => return Ok(None),
        };
        if call.over.is_some() || call.null_treatment.is_some() || !call.within_group.is_empty() {
            return Ok(None);
        }
        let mut operands = Vec::new();
        for argument in &list.args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(sql)) => operands.push(self.read(sql)?),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "count" && list.args.len() == 1 => {}
                _ => return Ok(None),
            }
        }
        let is_distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        let filter = call.filter.as_deref().map(|sql| self.read(sql).map(|syntax| (syntax, sql))).transpose()?;
        let node = match Function::ALL.into_iter().find(|function| function.name() == name) {
            Some(Function::Count) if is_distinct => metric(Function::Distinct, operands, filter),
            Some(function) if !is_distinct => metric(function, operands, filter),
            None if !is_distinct && filter.is_none() => function(&name, operands),
            _ => return Ok(None),
        };
        Ok(Some(Syntax { position, node: node.map_err(|error| at_position(position, error))? }))
    }
}

fn size(syntax: &Syntax) -> usize {
    match &syntax.node {
        Node::Apply(_, operands) => 1 + operands.iter().map(size).sum::<usize>(),
        Node::Metric(call) => 1 + call.parts().map(size).sum::<usize>(),
        _ => 1,
    }
}

fn metric(function: Function, mut operands: Vec<Syntax>, filter: Option<(Syntax, &Expr)>) -> Result<Node> {
    let argument = operands.pop();
    if !operands.is_empty() || (argument.is_none() && function != Function::Count) {
        bail!(InvalidQuery, "`{}` takes one argument", function.name());
    }
    let (filter, filter_text) = filter.map(|(syntax, sql)| (syntax, sql.to_string())).unzip();
    Ok(Node::Metric(Box::new(MetricCall { function, argument, filter, filter_text })))
}

fn function(name: &str, mut operands: Vec<Syntax>) -> Result<Node> {
    if name == "date_trunc" {
        let [Syntax { node: Node::Quoted(written), .. }, _] = &operands[..] else {
            bail!(InvalidQuery, "write it as `date_trunc('month', due_date)`");
        };
        return Ok(Node::Apply(Operator::Truncate(unit(written, Unit::TRUNCATED)?), operands.split_off(1)));
    }
    let Some((_, operator, fewest, most)) = FUNCTIONS.into_iter().find(|(known, ..)| *known == name) else {
        let known = FUNCTIONS.map(|(name, ..)| name).into_iter().chain(["extract", "date_trunc"]);
        bail!(
            InvalidQuery,
            "there is no function `{name}`{}",
            suggest(name, known.chain(Function::ALL.map(Function::name)))
        );
    };
    if !(fewest..=most).contains(&operands.len()) {
        bail!(InvalidQuery, "`{name}` does not take {} argument(s)", operands.len());
    }
    Ok(Node::Apply(operator, operands))
}

fn unit(written: &str, units: &[(&str, Unit)]) -> Result<Unit> {
    match units.iter().find(|(name, _)| name.eq_ignore_ascii_case(written)) {
        Some((_, unit)) => Ok(*unit),
        None => bail!(
            InvalidQuery,
            "`{written}` is not a part of a time{}",
            suggest(written, units.iter().map(|(name, _)| *name))
        ),
    }
}

fn binary(operator: &BinaryOperator) -> Option<Operator> {
    Some(match operator {
        BinaryOperator::Plus => Operator::Add,
        BinaryOperator::Minus => Operator::Subtract,
        BinaryOperator::Multiply => Operator::Multiply,
        BinaryOperator::Divide => Operator::Divide,
        BinaryOperator::Modulo => Operator::Remainder,
        BinaryOperator::StringConcat => Operator::Concat,
        BinaryOperator::Eq => Operator::Compare(Comparison::Equal),
        BinaryOperator::NotEq => Operator::Compare(Comparison::Unequal),
        BinaryOperator::Lt => Operator::Compare(Comparison::Less),
        BinaryOperator::LtEq => Operator::Compare(Comparison::AtMost),
        BinaryOperator::Gt => Operator::Compare(Comparison::Greater),
        BinaryOperator::GtEq => Operator::Compare(Comparison::AtLeast),
        BinaryOperator::And => Operator::And,
        BinaryOperator::Or => Operator::Or,
        _ => return None,
    })
}

fn cast(operand: Syntax, data_type: &DataType) -> Result<Syntax> {
    match target(data_type) {
        Some(target) => Ok(combine(Operator::Cast(target), vec![operand])),
        None => Err(operand.blame(fault!(
            InvalidQuery,
            "nothing can be cast to `{data_type}`; there are: integer, numeric(12, 2), float, text, boolean, date, timestamp"
        ))),
    }
}

fn target(data_type: &DataType) -> Option<Target> {
    let kind = match data_type {
        DataType::Numeric(size) | DataType::Decimal(size) | DataType::Dec(size) => return exact_target(size),
        DataType::Varchar(Some(CharacterLength::IntegerLength { length, .. })) => {
            return Some(Target::Characters((*length).try_into().ok()?));
        }
        DataType::Int(None)
        | DataType::Integer(None)
        | DataType::BigInt(None)
        | DataType::SmallInt(None)
        | DataType::Int4(None)
        | DataType::Int8(None) => AttributeType::Integer,
        DataType::Float(_) | DataType::Float8 | DataType::DoublePrecision | DataType::Double(_) | DataType::Real => {
            AttributeType::Float
        }
        DataType::Text | DataType::Varchar(None) | DataType::String(None) => AttributeType::String,
        DataType::Bool | DataType::Boolean => AttributeType::Boolean,
        DataType::Date => AttributeType::Date,
        DataType::Timestamp(None, _) => AttributeType::Timestamp,
        _ => return None,
    };
    Some(Target::Type(kind))
}

fn exact_target(size: &ExactNumberInfo) -> Option<Target> {
    let (digits, decimals) = match *size {
        ExactNumberInfo::None => return Some(Target::Number),
        ExactNumberInfo::Precision(digits) => (digits, 0),
        ExactNumberInfo::PrecisionAndScale(digits, decimals) => (digits, decimals),
    };
    let digits = u8::try_from(digits).ok().filter(|digits| *digits <= decimal::COMPUTED_DIGITS)?;
    let decimals = u8::try_from(decimals).ok().filter(|decimals| *decimals <= decimal::MOST_DECIMALS)?;
    Some(Target::Digits(digits, decimals))
}
