//! What the descriptions come to: the allocation orders, and the generated tables with a line for each entry.

use std::fmt::Write;

use tdl_tables::*;
use tdlc_snapshots::{M3, platforms};

fn joined<T>(items: impl IntoIterator<Item = T>, separator: &str, show: impl FnMut(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(separator)
}

fn order_names(subtarget: Subtarget, class: ClassId, goal: Goal) -> String {
    let target = subtarget.target;
    let name = |register: Reg| target[class].names.get(register.index()).filter(|name| !name.is_empty()).copied();
    joined(subtarget.effective_order(class, goal), " ", |register| {
        name(register).unwrap_or(target[register].name).into()
    })
}

#[test]
fn allocation_orders() {
    for platform in platforms() {
        let subtarget = platform.subtarget();
        let mut text = String::new();
        for (id, class) in (0..).map(ClassId).zip(subtarget.target.classes) {
            let goals = [Goal::Speed, Goal::Size, Goal::MinSize].into_iter();
            for goal in
                goals.filter(|&goal| class.requires.holds(subtarget.features) && subtarget.order(id, goal).is_some())
            {
                let order = subtarget.effective_order(id, goal);
                let members: RegSet = order.iter().copied().collect();
                assert!(members.len() == order.len() && members.is_subset(class.members - subtarget.reserved()));
                writeln!(text, "{:8} {:8} {}", class.name, format!("{goal:?}"), order_names(subtarget, id, goal))
                    .unwrap();
            }
        }
        insta::assert_snapshot!(format!("orders_{}", platform.name), text);
    }
}

#[test]
fn minsize_prefers_the_low_registers_of_thumb2() {
    let subtarget = M3.subtarget();
    let order = |goal| order_names(subtarget, subtarget.class_for(Type::I32).unwrap(), goal);
    assert_eq!(order(Goal::Speed), "r0 r1 r2 r3 r12 lr r4 r5 r6 r7 r8 r9 r10 r11");
    assert_eq!(order(Goal::MinSize), "r0 r1 r2 r3 r4 r5 r6 r7 r12 lr r8 r9 r10 r11");
}

#[test]
fn generated_tables() {
    for &target in tdlc_targets::ALL {
        let show = Show(target);
        let parts = [("registers", show.registers()), ("instructions", show.instructions()), ("rules", show.rules())];
        for (part, text) in parts {
            assert!(text.lines().count() > 10);
            insta::assert_snapshot!(format!("{}_{part}", target.name), text);
        }
    }
}

struct Show(&'static Target);

impl Show {
    fn registers(&self) -> String {
        let mut text = String::new();
        for class in self.0.classes {
            let (members, requires) = (self.set(class.members), self.requires(class.requires));
            writeln!(text, "class {}: {} = {members}{requires}", class.name, class.ty).unwrap();
        }
        for register in self.0.registers {
            write!(text, "{} #{}, {} bits", register.name, register.number, register.bits).unwrap();
            if !register.parts.is_empty() {
                write!(text, ", made of {}", self.set(register.units)).unwrap();
            }
            if let Some(value) = register.constant {
                write!(text, ", always {value}").unwrap();
            }
            if register.cost_per_use != 0 {
                write!(text, ", costs {}", register.cost_per_use).unwrap();
            }
            text.push('\n');
        }
        for convention in self.0.conventions {
            let saved = self.set(convention.callee_saved.iter().copied().collect());
            writeln!(text, "convention {}{}: saves {saved}", convention.name, self.requires(convention.requires))
                .unwrap();
            for (what, passes) in [("arguments", convention.arguments), ("results", convention.results)] {
                writeln!(
                    text,
                    "  {what}: {}",
                    joined(passes, ", ", |pass| format!("{:?} {:?}", pass.test.kinds, pass.action))
                )
                .unwrap();
            }
        }
        text
    }

    /// The forms that only the assembler uses are left out.
    fn instructions(&self) -> String {
        let mut text = String::new();
        for instruction in self.0.instructions {
            let role = format!("{:?}", instruction.role);
            let role = role.split([' ', '(']).next().filter(|&role| role != "Other").map(|role| format!(" is {role}"));
            let names = joined(instruction.operands, ", ", |operand| operand.name.into());
            writeln!(text, "{}({names}){}", instruction.name, role.unwrap_or_default()).unwrap();
            for form in instruction.forms.iter().filter(|form| !form.assembler_only) {
                let body = match form.body {
                    Body::Encoded(encoding) => {
                        let digits = usize::from(form.bytes) * 2;
                        format!("{:0digits$x} {}", encoding.fixed, self.syntax(instruction, form, encoding.syntax))
                    }
                    Body::Sequence(steps) => format!("{} bytes: {}", form.bytes, self.steps(steps)),
                };
                let name = |operand: u8| instruction.operands[usize::from(operand)].name;
                let ties = joined(form.ties, "", |tie| format!(", {} = {}", name(tie.0), name(tie.1)));
                let clobbers =
                    if form.clobbers.is_empty() { "" } else { &format!(", clobbers {}", self.set(form.clobbers)) };
                writeln!(text, "  {body}{ties}{clobbers}{}", self.requires(form.requires)).unwrap();
            }
        }
        text
    }

    /// An operand shows what this form accepts, where that is less than its class.
    fn syntax(&self, instruction: &Instruction, form: &Form, pieces: &[Piece]) -> String {
        joined(pieces, "", |piece| match *piece {
            Piece::Text(text) | Piece::Predicate(text) => text.replace('\t', " "),
            Piece::Computed(value) => format!("<{}>", self.expression(&value)),
            Piece::UnlessZero(_, pieces) => self.syntax(instruction, form, pieces),
            Piece::Operand(index) => {
                let operand = &instruction.operands[usize::from(index)];
                match form.accepts[usize::from(index)] {
                    Accepts::Immediate(immediate) => format!("<{} {}>", operand.name, self.0[immediate].name),
                    Accepts::Registers(set) if set.len() <= 8 => format!("<{} {}>", operand.name, self.set(set)),
                    _ => format!("<{}>", operand.name),
                }
            }
        })
    }

    fn rules(&self) -> String {
        let mut text = String::new();
        for rule in self.0.rules {
            let guard = rule.guard.map(|guard| format!(" if {}", self.expression(&guard))).unwrap_or_default();
            let gives = if let Gives::Condition(condition) = rule.gives {
                &format!("; {}", self.0[condition].name)
            } else {
                ""
            };
            let (pattern, steps, requires) =
                (self.pattern(&rule.pattern), self.steps(rule.steps), self.requires(rule.requires));
            writeln!(text, "{pattern}{guard} => {steps}{gives}{requires}").unwrap();
        }
        for lowerings in self.0.lowerings.chunk_by(|a, b| a.signature == b.signature) {
            let Signature { op, result, operand } = lowerings[0].signature;
            let ways = joined(lowerings, ", ", |lowering| match lowering.how {
                How::Call(call) => call.name.into(),
                How::Rewrite(_) => format!("rewrite in {}", lowering.origin.file),
            });
            writeln!(text, "lower {}({operand}): {result} => {ways}", op.name()).unwrap();
        }
        text
    }

    fn pattern(&self, pattern: &Pattern) -> String {
        match *pattern {
            Pattern::Value(_, variable) => format!("v{variable}"),
            Pattern::Constant(_, value) => value.to_string(),
            Pattern::Immediate(value) => format!("#{}", self.expression(&value)),
            Pattern::Symbol { variable, .. } => format!("@v{variable}"),
            Pattern::Condition(variable) => format!("?v{variable}"),
            Pattern::Node(ty, op, operands) => {
                let ty = if ty == self.0.word() || ty == Type::NONE { String::new() } else { format!(".{ty}") };
                format!("{}{ty}({})", op.name(), joined(operands, ", ", |operand| self.pattern(operand)))
            }
        }
    }

    fn expression(&self, expression: &Expr) -> String {
        match *expression {
            Expr::Constant(_, value) => value.to_string(),
            Expr::Operand(_, index) => format!("v{index}"),
            Expr::Register(_, register) => self.0[register].name.into(),
            Expr::Here(_) => "here".into(),
            Expr::Next(_) => "next".into(),
            Expr::Apply(_, op, operands) => {
                format!("{}({})", op.name(), joined(operands, ", ", |operand| self.expression(operand)))
            }
        }
    }

    fn steps(&self, steps: &[Step]) -> String {
        let argument = |argument: &Argument| match *argument {
            Argument::Variable(variable) => format!("v{variable}"),
            Argument::Register(register) => self.0[register].name.into(),
            Argument::Immediate(value) => self.expression(&value),
            Argument::Modified(variable, modifier) => self.0[modifier].replace("{}", &format!("v{variable}")),
            Argument::Condition(condition) => self.0[condition].name.into(),
            Argument::Inverted(variable) => format!("!v{variable}"),
            Argument::Target => "target".into(),
        };
        joined(steps, "; ", |step| {
            format!("{}({})", self.0[step.instruction].name, joined(step.arguments, ", ", argument))
        })
    }

    /// Registers that are declared one after the other show as a range.
    fn set(&self, set: RegSet) -> String {
        let registers: Vec<Reg> = set.iter().collect();
        joined(registers.chunk_by(|a, b| a.0 + 1 == b.0), " ", |run| match *run {
            [first, _, .., last] => format!("{}..{}", self.0[first].name, self.0[last].name),
            _ => joined(run, " ", |&register| self.0[register].name.into()),
        })
    }

    fn requires(&self, requires: Requires) -> String {
        let named =
            |(index, feature): (usize, &Feature)| match (requires.all.0 >> index & 1, requires.none.0 >> index & 1) {
                (1, _) => format!(" +{}", feature.name),
                (_, 1) => format!(" -{}", feature.name),
                _ => String::new(),
            };
        joined(self.0.features.iter().enumerate(), "", named)
    }
}
