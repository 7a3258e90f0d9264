//! Upstream's flags that do nothing in Berm. They are known, so that a Deployment's arguments carry over.

use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::{Arg, ArgAction, Command};

use super::go_syntax::go_boolean;

pub enum Flag {
    Boolean(&'static str),
    Valued(&'static str),
}

/// Flags, under the reason for how they are treated.
type Groups = &'static [(&'static str, &'static [Flag])];

pub struct Unused {
    pub ignored: Groups,
    /// To ignore these would leave out what someone relies on. Each may only be switched off.
    pub refused: Groups,
}

impl Flag {
    fn name(&self) -> &'static str {
        let (Flag::Boolean(name) | Flag::Valued(name)) = self;
        name
    }

    fn hidden(&self) -> Arg {
        let flag = Arg::new(self.name()).long(self.name()).hide(true);
        match self {
            Flag::Boolean(_) => go_boolean(flag.action(ArgAction::SetTrue)),
            Flag::Valued(_) => flag.allow_negative_numbers(true),
        }
    }

    fn refused(&self, why: &'static str) -> Arg {
        let refuse_if = move |is_on| if is_on { Err(why) } else { Ok(false) };
        match self {
            Flag::Boolean(_) => self.hidden().value_parser(BoolishValueParser::new().try_map(refuse_if)),
            Flag::Valued(_) => {
                self.hidden().value_parser(move |text: &str| refuse_if(!["", "off"].contains(&text)))
            }
        }
    }
}

impl Unused {
    pub fn add_to(&self, command: Command) -> Command {
        let ignored = self.ignored.iter().flat_map(|(_, flags)| *flags).map(Flag::hidden);
        let refused = self.refused.iter().flat_map(|(why, flags)| flags.iter().map(|flag| flag.refused(why)));
        command.args(ignored.chain(refused))
    }

    /// Those of the given flags that are ignored, each with the reason.
    pub fn among<'a>(
        &'static self,
        given: impl IntoIterator<Item = &'a String>,
    ) -> impl Iterator<Item = (&'a str, &'static str)> {
        given.into_iter().filter_map(|flag| {
            let group = self.ignored.iter().find(|(_, flags)| flags.iter().any(|it| it.name() == flag));
            Some((flag.as_str(), group?.0))
        })
    }
}
