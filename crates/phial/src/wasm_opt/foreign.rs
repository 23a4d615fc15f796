//! Parses the flags that come from tables: the features, and those of [`FOREIGN_FLAGS`].

use super::{FOREIGN_FLAGS, Treatment};
use crate::wasm::{Features, PassName};
use clap::builder::{Str, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, Id};
use std::ffi::OsStr;

/// What those flags come to.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Foreign {
    pub passes: Vec<PassName>,
    /// Whether a flag stands for `-O2`.
    pub wants_level: bool,
    pub disabled: Features,
}

/// The flags that enable or disable every feature.
const ALL_FEATURES: &str = "all-features";
const NO_FEATURES: &str = "mvp-features";

/// The flags that also go by one letter.
const SHORT_FORMS: [(&str, char); 2] = [("no-validation", 'n'), ("debug", 'd')];

/// Whether a flag enables features or disables them, and which.
fn switch(flag: &str) -> Option<(bool, Features)> {
    let named = |name| Features::named().find(|row| row.0 == name).map(|row| row.1);
    match flag.split_once('-')? {
        ("enable", name) => Some((true, named(name)?)),
        ("disable", name) => Some((false, named(name)?)),
        _ => [ALL_FEATURES, NO_FEATURES]
            .contains(&flag)
            .then(|| (flag == ALL_FEATURES, Features::all())),
    }
}

impl clap::Args for Foreign {
    /// These are hundreds, and defined at every start. So none has a default, which the parser would
    /// have to fill in.
    fn augment_args(command: Command) -> Command {
        let flag = |name: Str| {
            let short = SHORT_FORMS.iter().find(|row| name == row.0).map(|row| row.1);
            Arg::new(&name).long(name).short(short).hide(true)
        };
        // With a value, an occurrence has a position.
        let bare = |arg: Arg| arg.action(ArgAction::Set).num_args(0).default_missing_value("");
        let single = Features::named().flat_map(|(name, _)| {
            ["enable", "disable"].map(|verb| format!("{verb}-{name}").into())
        });
        let switches = single.chain([ALL_FEATURES, NO_FEATURES].map(Str::from));
        let foreign = FOREIGN_FLAGS.iter().flat_map(|&(treatment, names)| {
            names.split_whitespace().map(move |name| match (treatment, flag(name.into())) {
                (Treatment::Tuning, arg) => arg.allow_negative_numbers(true),
                (Treatment::Refused(why), arg) => {
                    let arg = arg.num_args(0..=1).require_equals(true);
                    arg.default_missing_value("").value_parser(Refusal(why))
                }

                (_, arg) => bare(arg),
            })
        });
        command.args(switches.map(flag).map(bare)).args(foreign)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Foreign {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Foreign, clap::Error> {
        let mut foreign = Foreign { disabled: disabled(matches), ..Foreign::default() };
        for &(treatment, names) in FOREIGN_FLAGS {
            let is_given = || names.split_whitespace().any(|name| matches.contains_id(name));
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
    let placed = |id: &Id| {
        let (enables, features) = switch(id.as_str())?;
        Some((matches.index_of(id.as_str())?, enables, features))
    };
    let mut given: Vec<(usize, bool, Features)> = matches.ids().filter_map(placed).collect();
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
