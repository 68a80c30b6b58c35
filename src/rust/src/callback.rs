//! Calls back into R, on R's own thread. The R side catches errors and interrupts, keeps the
//! condition, and answers with something that makes the core stop.

use std::cell::Cell;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use extendr_api::prelude::*;
use implicitsgd_core::loss::{Derivatives, Loss, Observations, Shape};
use implicitsgd_core::{Error, Monitor, Result};

const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// Lets R look for Ctrl-C and show progress now and then.
pub struct Watcher {
    watch: Robj,
    last: Cell<Instant>,
}

impl Watcher {
    pub fn new(watch: Robj) -> Self {
        Self { watch, last: Cell::new(Instant::now()) }
    }
}

impl Monitor for Watcher {
    fn poll(&self, pass: usize, rows: usize) -> Result<()> {
        if self.last.get().elapsed() < WATCH_INTERVAL {
            return Ok(());
        }
        let answer = self.watch.call(pairlist!(pass as f64, rows as f64));
        self.last.set(Instant::now());
        answer.is_ok_and(|go_on| go_on.as_bool() == Some(true)).then_some(()).ok_or(Error::Stopped)
    }
}

/// A family that only its R functions define.
pub struct CallbackLoss {
    derivatives: Robj,
    home: ThreadId,
}

// SAFETY: `evaluate`, the only use of the R object, refuses to run on any thread but R's.
unsafe impl Sync for CallbackLoss {}

impl CallbackLoss {
    pub fn new(derivatives: Robj) -> Self {
        Self { derivatives, home: thread::current().id() }
    }
}

impl Loss for CallbackLoss {
    fn shape(&self) -> Shape {
        Shape::General
    }

    fn evaluate(
        &self,
        rows: Observations,
        with_deviance: bool,
        out: &mut Derivatives,
    ) -> Result<()> {
        assert_eq!(thread::current().id(), self.home, "R was called from a helper thread");
        let count = rows.predictor.len();
        let arguments = pairlist!(
            &rows.response[..count],
            &rows.weights[..count],
            rows.predictor,
            with_deviance
        );
        let answer = self.derivatives.call(arguments).map_err(|_| Error::Stopped)?;
        let values = answer.as_real_slice().filter(|values| values.len() == 4 * count);
        let columns = [&mut out.score, &mut out.expected, &mut out.observed, &mut out.deviance];
        for (column, values) in columns.into_iter().zip(values.ok_or(Error::Stopped)?.chunks(count))
        {
            column[..count].copy_from_slice(values);
        }
        Ok(())
    }
}
