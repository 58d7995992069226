//! Runs statements: files, blocks, loops and declarations.

use super::context::Effect;
use super::evaluator::{Cause, Evaluator};
use super::handle::{RecordId, Scope};
use super::kind::Kind;
use super::record::WrittenLowering;
use super::value::Value;
use crate::diagnostic::{Checked, Failed};
use crate::syntax::{Binder, Block, Statement, StatementKind, SyntaxError, Text};
use crate::{Span, syntax};
use tdl_tables::Op;

/// Who else sees the `let`s and `fn`s that stand directly in a block.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    Block,
    Record(RecordId),
    Global,
}

impl Evaluator<'_> {
    pub(super) fn run_file(&mut self, file: u32) -> Checked<Value> {
        let (block, mistakes) = syntax::parse_around_mistakes(file, &self.files.sources[file as usize].text);
        for SyntaxError(span, message) in mistakes {
            self.mistakes.skipped = true;
            self.error(span, message);
        }
        let Some(block) = block else {
            self.mistakes.stopped = true;
            return Err(Failed);
        };
        self.open_files.push(file);
        let result = self.run_statements(&block, Scope::default(), Reach::Global);
        self.open_files.pop();
        result
    }

    pub fn run_block(&mut self, block: &Block, scope: Scope) -> Checked<Value> {
        self.run_statements(block, scope, Reach::Block)
    }

    /// Goes on after a statement with a mistake, to report those of the others.
    pub(super) fn run_statements(&mut self, block: &Block, mut scope: Scope, reach: Reach) -> Checked<Value> {
        let mut failed = false;
        let mut last = Value::Nothing;
        for statement in &block.statements {
            match self.nested(statement.span, |this| this.run_statement(statement, &mut scope, reach)) {
                Ok(value) => last = value,
                Err(Failed) if self.mistakes.stopped => return Err(Failed),
                Err(Failed) => failed = true,
            }
        }
        if failed { Err(Failed) } else { Ok(last) }
    }

    fn run_statement(&mut self, statement: &Statement, scope: &mut Scope, reach: Reach) -> Checked<Value> {
        let span = statement.span;
        match &statement.kind {
            StatementKind::Expression { value, terminated: false } => return self.evaluate(value, *scope),
            StatementKind::Expression { value, terminated: true } => match self.evaluate(value, *scope)? {
                Value::Operation(Op::Trap, _) => self.emit(Effect::Trap, span)?,
                Value::Term(term) if term.is_operation(Op::Trap) => self.emit(Effect::Trap, span)?,
                Value::Opaque => self.emit(Effect::Opaque, span)?,
                Value::Nothing => {}
                _ if self.context.steps.is_some() => {}
                _ => return self.fail(span, "this statement has no effect"),
            },
            StatementKind::Let(binder, value) => {
                let value = self.evaluate(value, *scope);
                self.destructure(binder, value.as_ref().unwrap_or(&Value::Broken), scope, reach)?;
                value?;
            }
            StatementKind::Function(name, function) => {
                let (text, value) = (self.name(name, *scope)?, Value::Function(function.clone(), *scope));
                self.introduce(text, value, name.span, scope, reach)?;
            }
            StatementKind::Foreach(binder, list, body) => {
                let mut result = Ok(Value::Nothing);
                for item in self.evaluate_as::<Vec<Value>>(list, *scope)? {
                    self.spend(1, span)?;
                    let mut inner = *scope;
                    self.destructure(binder, &item, &mut inner, Reach::Block)?;
                    let outer = self.context.trace;
                    self.context.trace = self.caused(Cause::Loop(inner, *scope), span);
                    result = self.run_block(body, inner).and(result);
                    self.context.trace = outer;
                }
                return result;
            }
            StatementKind::Assign(assignment) => self.assign(assignment, *scope)?,
            StatementKind::Jump(target) => {
                let target = self.evaluate_as(target, *scope)?;
                self.emit(Effect::Jump(target), span)?;
            }
            _ if self.context.effects.is_some() || self.context.steps.is_some() => {
                return self.fail(span, "this cannot be declared in a meaning or among steps");
            }
            _ => self.run_declaration(statement, *scope)?,
        }
        Ok(Value::Nothing)
    }

    fn run_declaration(&mut self, statement: &Statement, scope: Scope) -> Checked<()> {
        let span = statement.span;
        match &statement.kind {
            StatementKind::Requires(features, Some(block)) => {
                let outer = self.context.requires;
                self.context.requires = self.requirements(features, scope, outer)?;
                let result = self.run_block(block, scope);
                self.context.requires = outer;
                result?;
            }
            StatementKind::Requires(features, None) => {
                let kinds = "an instruction, register class, convention, tuning or relaxation";
                let record = self.enclosing(span, kinds, Kind::takes_requirements)?;
                self[record].requires = self.requirements(features, scope, self[record].requires)?;
            }
            StatementKind::Meaning(block) => {
                let fits = |kind| matches!(kind, Kind::Instruction | Kind::AddressMode);
                let record = self.enclosing(span, "an instruction or address mode", fits)?;
                self[record].meaning = Some(self.defer(block, scope));
            }
            StatementKind::Form(form) => {
                let record = self.enclosing(span, "an instruction", |kind| kind == Kind::Instruction)?;
                let form = self.defer(form, scope);
                self[record].forms.push(form);
            }
            StatementKind::Pass(pass) => {
                let record = self.enclosing(span, "a calling convention", |kind| kind == Kind::CallingConvention)?;
                let pass = self.defer(pass, scope);
                self[record].passes.push(pass);
            }
            _ if self.sealed => return self.fail(span, "this cannot be declared from a field, form or rule"),
            StatementKind::Include(name) => self.include(name, scope)?,
            StatementKind::Class(name, class) => {
                let text = self.name(name, scope)?;
                self.declare_global(text, Value::Class(class.clone(), scope), name.span)?;
            }
            StatementKind::Def(name, body) => self.define(name.as_ref(), body, span, scope)?,
            StatementKind::Extend(name, body) => self.extend(name, body, scope)?,
            StatementKind::Rule(rule) => self.rules.push(self.defer(rule, scope)),
            StatementKind::Rewrite(rule) => self.lowerings.push(WrittenLowering::Rewrite(self.defer(rule, scope))),
            StatementKind::Libcall(call) => self.lowerings.push(WrittenLowering::Libcall(self.defer(call, scope))),
            _ => unreachable!("`run_statement` runs the others"),
        }
        Ok(())
    }

    fn enclosing(&mut self, span: Span, what: &str, fits: impl Fn(Kind) -> bool) -> Checked<RecordId> {
        match self.context.record {
            Some(record) if self[record].kind.is_some_and(fits) => Ok(record),
            _ => self.fail(span, format!("this belongs in the body of {what}")),
        }
    }

    fn include(&mut self, name: &syntax::Expression, scope: Scope) -> Checked<()> {
        let text: Text = self.evaluate_as(name, scope)?;
        let source = match (self.loader)(&self.files.sources[name.span.file as usize], &text) {
            Ok(source) => source,
            Err(reason) => return self.stop(name.span, format!("cannot include `{text}`: {reason}")),
        };
        let open = self.open_files.iter().map(|&file| &self.files.sources[file as usize]);
        if let Some(first) = open.clone().position(|known| known.path == source.path) {
            let cycle = Self::cycle(open.skip(first).map(|known| &*known.name));
            return self.fail(name.span, format!("`{text}` includes itself: {cycle}"));
        }
        if self.files.sources.iter().any(|known| known.path == source.path) {
            return Ok(());
        }
        let (file, outer) = (self.files.add(source), self.context.trace);
        self.context.trace = self.caused(Cause::Include, name.span);
        let result = self.run_file(file);
        self.context.trace = outer;
        result.map(drop)
    }

    pub(super) fn destructure(
        &mut self,
        binder: &Binder,
        value: &Value,
        scope: &mut Scope,
        reach: Reach,
    ) -> Checked<()> {
        match (binder, value) {
            (Binder::Name(name, _), _) if &**name == "_" => Ok(()),
            (Binder::Name(name, span), _) => self.introduce(name.clone(), value.clone(), *span, scope, reach),
            (Binder::Tuple(binders, _), Value::Broken) => {
                binders.iter().try_for_each(|binder| self.destructure(binder, value, scope, reach))
            }
            (Binder::Tuple(binders, span), _) => match self.unpack(value, binders.len(), *span) {
                Ok(items) => binders
                    .iter()
                    .zip(&items)
                    .try_for_each(|(binder, item)| self.destructure(binder, item, scope, reach)),
                Err(failed) => self.destructure(binder, &Value::Broken, scope, reach).and(Err(failed)),
            },
        }
    }

    fn introduce(&mut self, name: Text, value: Value, span: Span, scope: &mut Scope, reach: Reach) -> Checked<()> {
        match reach {
            Reach::Global => return self.declare_global(name, value, span),
            Reach::Record(record) => self[record].members.push((name.clone(), value.clone())),
            Reach::Block => {}
        }
        *scope = self.names.bind(*scope, name, value);
        Ok(())
    }

    /// Binds the parameters of a function or class.
    pub(super) fn pass_arguments(
        &mut self,
        parameters: &[syntax::Parameter],
        arguments: &[Value],
        mut scope: Scope,
        span: Span,
    ) -> Checked<Scope> {
        let least = parameters.iter().rposition(|parameter| parameter.default.is_none()).map_or(0, |last| last + 1);
        if !(least..=parameters.len()).contains(&arguments.len()) {
            let wanted = if arguments.len() < least { least } else { parameters.len() };
            return self.wrong_count(span, wanted, arguments.len());
        }
        for (index, parameter) in parameters.iter().enumerate() {
            let value = match (arguments.get(index), &parameter.default) {
                (None, Some(default)) => self.evaluate(default, scope)?,
                (argument, _) => argument.cloned().unwrap_or(Value::Broken),
            };
            self.destructure(&parameter.binder, &value, &mut scope, Reach::Block)?;
        }
        Ok(scope)
    }

    pub fn wrong_count<T>(&mut self, span: Span, wanted: usize, given: usize) -> Checked<T> {
        self.fail(span, format!("this takes {wanted} argument{}, but has {given}", if wanted == 1 { "" } else { "s" }))
    }
}
