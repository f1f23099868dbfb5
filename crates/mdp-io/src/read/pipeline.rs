//! Reading, parsing and consuming at once, with the results consumed in order.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
};

use rayon::Scope;

use crate::IoError;

/// Calls `work` on many threads with each item of `next`, and `consume` with their results, in order and one call at a time.
///
/// At most `window` items are under way. No thread waits for its turn to consume: it leaves its results to the thread
/// that has the turn. The error returned is the earliest in that order.
pub(super) fn run<Item, Output: Send>(
    window: usize,
    mut next: impl FnMut() -> Result<Option<Item>, IoError> + Send,
    work: impl Fn(Item, &mut Results<Output>) -> Result<(), IoError> + Sync,
    mut consume: impl FnMut(Vec<Output>) -> Result<(), IoError> + Send,
) -> Result<(), IoError> {
    let pipeline = Pipeline {
        source: Mutex::new(Some((&mut next, 0))),
        work: &work,
        sink: Mutex::new(Sink { ready: BTreeMap::new(), turn: 0, consume: Some(&mut consume), outcome: Ok(()) }),
    };
    rayon::scope(|scope| (0..window).for_each(|_| scope.spawn(|scope| pipeline.step(scope))));
    std::mem::replace(&mut lock(&pipeline.sink).outcome, Ok(()))
}

type Next<'a, Item> = &'a mut (dyn FnMut() -> Result<Option<Item>, IoError> + Send);
type Work<'a, Item, Output> = &'a (dyn Fn(Item, &mut Results<Output>) -> Result<(), IoError> + Sync);
type Consume<'a, Output> = &'a mut (dyn FnMut(Vec<Output>) -> Result<(), IoError> + Send);

struct Pipeline<'a, Item, Output> {
    /// With the number of items taken. `None` once there is nothing more to do.
    source: Mutex<Option<(Next<'a, Item>, usize)>>,
    work: Work<'a, Item, Output>,
    sink: Mutex<Sink<'a, Output>>,
}

struct Sink<'a, Output> {
    /// The results of finished items, and what ended each.
    ready: BTreeMap<usize, (Vec<Output>, Result<(), IoError>)>,
    turn: usize,
    /// `None` while a thread is consuming, and after an error.
    consume: Option<Consume<'a, Output>>,
    outcome: Result<(), IoError>,
}

/// The results of one item that have not been consumed.
pub(super) struct Results<'s, 'a, Output> {
    sink: &'s Mutex<Sink<'a, Output>>,
    place: usize,
    held: Vec<Output>,
}

impl<Output> Results<'_, '_, Output> {
    pub(super) fn push(&mut self, output: Output) {
        self.held.push(output);
    }

    /// Consumes them now if the earlier items are done with, so that they never leave the cache.
    pub(super) fn offer(&mut self) -> Result<(), IoError> {
        let mut sink = lock(self.sink);
        let has_turn = sink.turn == self.place;
        let Some(consume) = sink.consume.take_if(|_| has_turn) else { return Ok(()) };
        drop(sink);
        let outcome = consume(std::mem::take(&mut self.held));
        lock(self.sink).consume = Some(consume);
        outcome
    }
}

impl<Item, Output: Send> Pipeline<'_, Item, Output> {
    fn step<'scope>(&'scope self, scope: &Scope<'scope>) {
        let Some((place, item)) = self.take() else { return };
        let mut results = Results { sink: &self.sink, place, held: Vec::new() };
        let outcome = item.and_then(|item| (self.work)(item, &mut results));
        let mut sink = lock(&self.sink);
        sink.ready.insert(place, (results.held, outcome));
        let Some(consume) = sink.consume.take() else { return };
        while let Some((outputs, outcome)) = sink.next_in_turn() {
            drop(sink);
            let consumed = if outputs.is_empty() { Ok(()) } else { consume(outputs) };
            if let Err(error) = consumed.and(outcome) {
                *lock(&self.source) = None;
                lock(&self.sink).outcome = Err(error);
                return;
            }
            scope.spawn(|scope| self.step(scope));
            sink = lock(&self.sink);
        }
        sink.consume = Some(consume);
    }

    fn take(&self) -> Option<(usize, Result<Item, IoError>)> {
        let mut source = lock(&self.source);
        let (next, place) = source.take()?;
        let item = next().transpose()?;
        *source = item.is_ok().then_some((next, place + 1));
        Some((place, item))
    }
}

impl<Output> Sink<'_, Output> {
    fn next_in_turn(&mut self) -> Option<(Vec<Output>, Result<(), IoError>)> {
        self.ready.remove(&self.turn).inspect(|_| self.turn += 1)
    }
}

/// A panic on another thread reaches the caller by itself.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use rayon::prelude::*;
    use rstest::rstest;

    use super::*;

    /// The results that were consumed, and the error. An item has two results, and each of the three stages fails at its own.
    fn outcome(threads: usize, failing: [usize; 3], offers: bool) -> (Vec<usize>, Option<String>) {
        let (taken, mut consumed) = (AtomicUsize::new(0), Vec::new());
        let check = |stage: usize, item| {
            // Uneven work, shared with other threads.
            std::hint::black_box((0..item * 7919 % 13 * 100).into_par_iter().sum::<usize>());
            if failing[stage] == item { Err(IoError::content(stage)) } else { Ok(item) }
        };
        let next = || match taken.fetch_add(2, SeqCst) {
            first if first == failing[0] => Err(IoError::content(0)),
            first => Ok((first < 200).then_some(first)),
        };
        let work = |first: usize, results: &mut Results<usize>| {
            (first..first + 2).try_for_each(|result| {
                results.push(check(1, result)?);
                if offers { results.offer() } else { Ok(()) }
            })
        };
        let consume = |results: Vec<usize>| {
            assert!(taken.load(SeqCst) <= results[0] + 2 * 4);
            results.into_iter().try_for_each(|result| check(2, result).map(|result| consumed.push(result)))
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let error = pool.install(|| run(4, next, work, consume)).err();
        (consumed, error.map(|error| error.to_string()))
    }

    #[rstest]
    fn items_come_in_order_up_to_the_earliest_error(
        #[values(1, 2, 7)] threads: usize,
        #[values([999; 3], [50, 51, 52], [52, 50, 51], [52, 51, 50], [54, 51, 52])] failing: [usize; 3],
        #[values(false, true)] offers: bool,
    ) {
        let stage = (0..3).min_by_key(|&stage| failing[stage]).filter(|&stage| failing[stage] < 200);
        let (consumed, error) = outcome(threads, failing, offers);
        assert!(consumed.into_iter().eq(0..stage.map_or(200, |stage| failing[stage])));
        assert_eq!(error, stage.map(|stage| IoError::content(stage).to_string()));
    }

    #[test]
    fn what_is_offered_in_turn_is_consumed_at_once() {
        let (mut items, consumed) = (0..3, AtomicUsize::new(0));
        let work = |item: usize, results: &mut Results<()>| {
            results.push(());
            results.offer()?;
            assert_eq!(consumed.load(SeqCst), item + 1);
            Ok(())
        };
        run(1, || Ok(items.next()), work, |results| Ok(_ = consumed.fetch_add(results.len(), SeqCst))).unwrap();
        assert_eq!(consumed.into_inner(), 3);
    }
}
