//! Plans again only when the files have changed. The agent asks at each pass, and parsing is most of a plan's cost.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, Hash, RandomState};
use std::io;
use std::path::{Path, PathBuf};

use crate::plan::plan;
use crate::types::{DirEntry, Files, Plan, Result, Runtime, Wanted};

/// A node compares itself with its last good version, its change, and the spec's two.
const KEPT: usize = 4;

#[derive(Default)]
pub struct Planner {
    hasher: RandomState,
    known: VecDeque<(u64, Answers, Plan)>,
}

/// Plans for one state of the files, which must not be edited while it lives.
pub struct Planning<'a> {
    planner: &'a mut Planner,
    files: &'a dyn Files,
    /// Plans for several targets rest on mostly the same files.
    confirmed: Answers,
}

/// Its hash, and what was asked of which file.
type Answer = (u64, Question, PathBuf);
type Answers = BTreeSet<Answer>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Question {
    Read,
    List,
    IsTrusted,
    IsWritable,
    Resolve,
}

impl Planner {
    pub fn over<'a>(&'a mut self, files: &'a dyn Files) -> Planning<'a> {
        Planning { planner: self, files, confirmed: Answers::new() }
    }
}

impl Planning<'_> {
    /// The same as [`plan`]. A plan of an earlier `Planning` is given only if its files still read the same.
    pub fn plan(&mut self, runtime: &Runtime, wanted: &Wanted) -> Result<Plan> {
        let Planner { hasher, known } = &mut *self.planner;
        let key = hasher.hash_one((runtime, wanted));
        let recorder = || Recorder { files: self.files, hasher, answers: RefCell::default() };
        let earlier = known.iter().position(|it| it.0 == key).and_then(|index| known.remove(index));
        if let Some((_, answers, _)) = &earlier {
            let fresh = recorder().ask_again(answers.difference(&self.confirmed));
            self.confirmed.extend(fresh);
        }
        let (answers, plan) = match earlier {
            Some((_, answers, plan)) if answers.is_subset(&self.confirmed) => (answers, plan),
            _ => {
                let recorder = recorder();
                let plan = plan(runtime, &recorder, wanted)?;
                (recorder.answers.into_inner(), plan)
            }
        };
        known.push_front((key, answers, plan.clone()));
        known.truncate(KEPT);
        Ok(plan)
    }
}

struct Recorder<'a> {
    files: &'a dyn Files,
    hasher: &'a RandomState,
    answers: RefCell<Answers>,
}

impl Recorder<'_> {
    fn ask_again<'a>(self, earlier: impl Iterator<Item = &'a Answer>) -> Answers {
        for (_, question, path) in earlier {
            let _ = match question {
                Question::Read => self.read(path).is_ok(),
                Question::List => self.list(path).is_ok(),
                Question::IsTrusted => self.check_trusted(path).is_ok(),
                Question::IsWritable => self.is_writable(path),
                Question::Resolve => self.resolve(path).is_ok(),
            };
        }
        self.answers.into_inner()
    }

    fn record<T: Hash>(&self, question: Question, path: &Path, answer: io::Result<T>) -> io::Result<T> {
        let hash = self.hasher.hash_one(answer.as_ref().map_err(ToString::to_string));
        self.answers.borrow_mut().insert((hash, question, path.to_owned()));
        answer
    }
}

impl Files for Recorder<'_> {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        self.record(Question::Read, path, self.files.read(path))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        self.record(Question::List, dir, self.files.list(dir))
    }

    fn check_trusted(&self, path: &Path) -> io::Result<()> {
        self.record(Question::IsTrusted, path, self.files.check_trusted(path))
    }

    fn is_writable(&self, path: &Path) -> bool {
        self.record(Question::IsWritable, path, Ok(self.files.is_writable(path))).unwrap_or_default()
    }

    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        self.record(Question::Resolve, path, self.files.resolve(path))
    }
}
