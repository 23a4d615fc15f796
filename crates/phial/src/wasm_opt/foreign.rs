//! Parses the flags that come from tables: the features, and those of [`FOREIGN_FLAGS`].

use super::{FOREIGN_FLAGS, Treatment};
use crate::wasm::{Features, PassName};
use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};
use std::ffi::OsStr;

/// What those flags come to.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Foreign {
    pub passes: Vec<PassName>,
    /// Whether a flag stands for `-O2`.
    pub wants_level: bool,
    pub disabled: Features,
}

/// Each flag about features, whether it enables them, and which.
fn switches() -> impl Iterator<Item = (String, bool, Features)> {
    let single = Features::named().flat_map(|(name, feature)| {
        [(format!("enable-{name}"), true, feature), (format!("disable-{name}"), false, feature)]
    });
    let every = [("all-features", true), ("mvp-features", false)];
    single.chain(every.map(|(flag, enables)| (flag.into(), enables, Features::all())))
}

impl clap::Args for Foreign {
    fn augment_args(mut command: Command) -> Command {
        let flag = |name: String| Arg::new(name.clone()).long(name).hide(true);
        for (name, ..) in switches() {
            // With a value, an occurrence has a position.
            command = command
                .arg(flag(name).action(ArgAction::Set).num_args(0).default_missing_value(""));
        }
        for &(treatment, names) in FOREIGN_FLAGS {
            command = command.args(names.split_whitespace().map(|name| {
                let arg = flag(name.into());
                match treatment {
                    Treatment::Tuning => arg.allow_negative_numbers(true),
                    Treatment::Refused(why) => {
                        let arg = arg.num_args(0..=1).require_equals(true);
                        arg.default_missing_value("").value_parser(Refusal(why))
                    }
                    _ => arg.action(ArgAction::SetTrue),
                }
            }));
        }
        command
            .mut_arg("no-validation", |arg| arg.short('n'))
            .mut_arg("debug", |arg| arg.short('d'))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Foreign {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Foreign, clap::Error> {
        let mut foreign = Foreign { disabled: disabled(matches), ..Foreign::default() };
        for &(treatment, names) in FOREIGN_FLAGS {
            let is_given = || names.split_whitespace().any(|name| matches.get_flag(name));
            match treatment {
                Treatment::Passes(ours) if is_given() => {
                    let pass = |name: &&str| name.parse::<PassName>().expect("the table is tested");
                    foreign.passes.extend(ours.iter().map(pass));
                }
                Treatment::Level => foreign.wants_level |= is_given(),
                _ => {}
            }
        }
        Ok(foreign)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|foreign| *self = foreign)
    }
}

/// The features that are off after the switches, taken in the order given.
fn disabled(matches: &ArgMatches) -> Features {
    let placed = |(name, enables, features): (String, _, _)| {
        Some((matches.index_of(&name)?, enables, features))
    };
    let mut given: Vec<(usize, bool, Features)> = switches().filter_map(placed).collect();
    given.sort_unstable_by_key(|row| row.0);
    let (bulk, copy_fill) = (Features::BULK_MEMORY, Features::MEMORY_COPY_FILL);
    let (mut disabled, mut wants_copy_fill) = (Features::empty(), false);
    for (_, enables, mut features) in given {
        wants_copy_fill |= enables && features == copy_fill;
        // Copying and filling are a part of bulk memory, which stays if it was asked for by name.
        let takes_part = features == bulk && (enables || !wants_copy_fill);
        if takes_part || (features == copy_fill && !enables) {
            features = bulk | copy_fill;
        }
        disabled.set(features, !enables);
    }
    disabled
}

/// Fails as soon as its flag is met, with this reason.
#[derive(Clone)]
struct Refusal(&'static str);

impl TypedValueParser for Refusal {
    type Value = String;

    fn parse_ref(&self, _: &Command, arg: Option<&Arg>, _: &OsStr) -> Result<String, clap::Error> {
        let name = arg.and_then(Arg::get_long).unwrap_or_default();
        let message = format!("phial does not support --{name}: {}\n", self.0);
        Err(clap::Error::raw(ErrorKind::UnknownArgument, message))
    }
}
