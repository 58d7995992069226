//! Runs tasks in parallel, each after those whose results it wants.
//!
//! A caller is compiled after its callees, so that it knows which registers they really change. Cycles are cut by a
//! depth-first walk before anything runs, so what a task may see never depends on timing. A task is ready once its
//! last input is done; of the ready ones, the one that heads the longest chain of work goes first.
//!
//! A task does much before it asks for an input. So a thread that finds none ready starts one early, and when that
//! asks, runs ready ones until the answer is there. Those never wait, so some thread can always go on.

use std::collections::BinaryHeap;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock};

use crate::workers::Workers;

/// Tasks, numbered densely, and an order among them without cycles.
pub struct Schedule {
    /// For each task, in ascending order.
    inputs: Vec<Vec<u32>>,
    /// Each task after its inputs.
    order: Vec<u32>,
}

/// The results that a task may look at.
pub struct Inputs<'a, T> {
    tasks: &'a [u32],
    results: &'a [OnceLock<T>],
    /// Returns once this task is done.
    await_task: &'a (dyn Fn(u32) + Sync),
}

impl<T> Inputs<'_, T> {
    pub fn get(&self, task: u32) -> Option<&T> {
        self.tasks.binary_search(&task).ok()?;
        let result = &self.results[task as usize];
        if result.get().is_none() {
            (self.await_task)(task);
        }
        result.get()
    }
}

impl Schedule {
    /// `wanted` lists, in ascending order, the tasks that each would like to follow.
    pub fn new(mut wanted: Vec<Vec<u32>>) -> Schedule {
        let mut order = Vec::with_capacity(wanted.len());
        let mut seen = vec![false; wanted.len()];
        let mut finished = vec![false; wanted.len()];
        let mut path = Vec::new();
        for root in 0..wanted.len() {
            if !std::mem::replace(&mut seen[root], true) {
                path.push((root, 0));
            }
            while let Some((task, next)) = path.pop() {
                if let Some(&input) = wanted[task].get(next) {
                    path.push((task, next + 1));
                    if !std::mem::replace(&mut seen[input as usize], true) {
                        path.push((input as usize, 0));
                    }
                } else {
                    wanted[task].retain(|&input| finished[input as usize]);
                    finished[task] = true;
                    order.push(task as u32);
                }
            }
        }
        Schedule { inputs: wanted, order }
    }

    /// The result of each task, which must not panic.
    pub fn run<T: Send + Sync>(
        &self,
        workers: &Workers,
        weight: impl Fn(usize) -> u64,
        work: impl Fn(usize, Inputs<T>) -> T + Sync,
    ) -> Vec<T> {
        let results: Vec<OnceLock<T>> = self.inputs.iter().map(|_| OnceLock::new()).collect();
        let run_one = |task: usize, await_task: &(dyn Fn(u32) + Sync)| {
            let inputs = Inputs { tasks: &self.inputs[task], results: &results, await_task };
            results[task].get_or_init(|| work(task, inputs));
        };
        if workers.is_alone() {
            self.order.iter().for_each(|&task| run_one(task as usize, &drop));
        } else {
            let queue = Queue::new(self, weight, &run_one);
            workers.all(&|| queue.serve());
        }
        results.into_iter().map(|result| result.into_inner().expect("every task has run")).collect()
    }
}

type RunOne<'a> = dyn Fn(usize, &(dyn Fn(u32) + Sync)) + Sync + 'a;

struct Queue<'a> {
    /// For each task, those that wait for it.
    users: Vec<Vec<u32>>,
    /// For each task, the weight of the heaviest chain that starts with it.
    urgency: Vec<u64>,
    state: Mutex<State>,
    progress: Condvar,
    run_one: &'a RunOne<'a>,
}

struct State {
    ready: BinaryHeap<(u64, usize)>,
    /// Heaviest last. Some have started.
    to_start_early: Vec<usize>,
    /// For each task, how many of its inputs are not done.
    waiting: Vec<usize>,
    stages: Vec<Stage>,
    sleepers: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Unstarted,
    Running,
    Done,
}

impl State {
    fn start_ready(&mut self) -> Option<usize> {
        let (_, task) = self.ready.pop()?;
        self.stages[task] = Stage::Running;
        Some(task)
    }

    fn start_early(&mut self) -> Option<usize> {
        let task =
            std::iter::from_fn(|| self.to_start_early.pop()).find(|&task| self.stages[task] == Stage::Unstarted)?;
        self.stages[task] = Stage::Running;
        Some(task)
    }
}

impl<'a> Queue<'a> {
    fn new(schedule: &Schedule, weight: impl Fn(usize) -> u64, run_one: &'a RunOne<'a>) -> Queue<'a> {
        let count = schedule.inputs.len();
        let (mut users, mut urgency) = (vec![Vec::new(); count], vec![0; count]);
        for &user in schedule.order.iter().rev() {
            let task = user as usize;
            urgency[task] += weight(task);
            for &input in &schedule.inputs[task] {
                users[input as usize].push(user);
                urgency[input as usize] = urgency[input as usize].max(urgency[task]);
            }
        }
        let waiting: Vec<usize> = schedule.inputs.iter().map(Vec::len).collect();
        let ready = (0..count).filter(|&task| waiting[task] == 0).map(|task| (urgency[task], task)).collect();
        let mut to_start_early: Vec<usize> = (0..count).collect();
        to_start_early.sort_by_key(|&task| weight(task));
        let stages = vec![Stage::Unstarted; count];
        let state = Mutex::new(State { ready, to_start_early, waiting, stages, sleepers: 0 });
        Queue { users, urgency, state, progress: Condvar::new(), run_one }
    }

    /// Runs tasks until all have started.
    fn serve(&self) {
        let mut state = self.state();
        while let Some(task) = state.start_ready().or_else(|| state.start_early()) {
            state = self.run(state, task);
        }
    }

    fn await_task(&self, awaited: u32) {
        let mut state = self.state();
        while state.stages[awaited as usize] != Stage::Done {
            if let Some(task) = state.start_ready() {
                state = self.run(state, task);
            } else {
                state.sleepers += 1;
                state = self.progress.wait(state).expect("no task runs under the lock");
                state.sleepers -= 1;
            }
        }
    }

    fn run(&self, state: MutexGuard<State>, task: usize) -> MutexGuard<'_, State> {
        drop(state);
        (self.run_one)(task, &|awaited| self.await_task(awaited));
        let mut state = self.state();
        state.stages[task] = Stage::Done;
        for user in self.users[task].iter().map(|&user| user as usize) {
            state.waiting[user] -= 1;
            if state.waiting[user] == 0 && state.stages[user] == Stage::Unstarted {
                state.ready.push((self.urgency[user], user));
            }
        }
        if state.sleepers > 0 {
            self.progress.notify_all();
        }
        state
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no task runs under the lock")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each task, the tasks whose results it could see.
    fn visible(wanted: &[Vec<u32>], threads: usize) -> Vec<Vec<u32>> {
        let all = 0..wanted.len() as u32;
        Schedule::new(wanted.to_vec()).run(
            &Workers::new(threads),
            |task| task as u64,
            |_, inputs| all.clone().filter(|&task| inputs.get(task).is_some()).collect(),
        )
    }

    #[test]
    fn cycles_are_cut_at_the_same_place_on_any_number_of_threads() {
        let wanted = [vec![1, 3], vec![2], vec![0, 2, 3], vec![], vec![1]];
        for threads in 1..=4 {
            assert_eq!(visible(&wanted, threads), [vec![1, 3], vec![2], vec![3], vec![], vec![1]]);
        }
    }

    #[test]
    fn a_long_chain_needs_no_deep_stack() {
        let length = 100_000;
        let wanted = (1..=length).map(|next| if next < length { vec![next] } else { vec![] }).collect();
        let depth = |task, inputs: Inputs<u32>| inputs.get(task as u32 + 1).map_or(1, |below| below + 1);
        assert_eq!(Schedule::new(wanted).run(&Workers::new(2), |_| 1, depth)[0], length);
    }
}
