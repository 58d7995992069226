//! Runs tasks in parallel, each after those whose results it wants.
//!
//! A caller is compiled after its callees, so that it knows which registers they really change. Cycles are cut by a
//! depth-first walk before anything runs, so what a task may see never depends on timing. A task starts as soon as
//! its last input is done; of the ready ones, the one that heads the longest chain of work goes first.

use std::collections::BinaryHeap;
use std::sync::{Mutex, OnceLock};

use rayon::{Scope, ThreadPool};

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
}

impl<T> Inputs<'_, T> {
    pub fn get(&self, task: u32) -> Option<&T> {
        self.tasks.binary_search(&task).ok().and_then(|_| self.results[task as usize].get())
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

    /// The result of each task. Without a pool, all run on this thread.
    pub fn run<T: Send + Sync>(
        &self,
        pool: Option<&ThreadPool>,
        weight: impl Fn(usize) -> u64,
        work: impl Fn(usize, Inputs<T>) -> T + Sync,
    ) -> Vec<T> {
        let results: Vec<OnceLock<T>> = self.inputs.iter().map(|_| OnceLock::new()).collect();
        let run_one = |task: usize| {
            results[task].get_or_init(|| work(task, Inputs { tasks: &self.inputs[task], results: &results }));
        };
        match pool {
            None => self.order.iter().for_each(|&task| run_one(task as usize)),
            Some(pool) => {
                let queue = Queue::new(self, weight, &run_one);
                let ready = self.inputs.iter().filter(|inputs| inputs.is_empty()).count();
                pool.scope(|scope| queue.start(scope, ready));
            }
        }
        results.into_iter().map(|result| result.into_inner().expect("every task has run")).collect()
    }
}

struct Queue<'a> {
    /// For each task, those that wait for it.
    users: Vec<Vec<u32>>,
    /// For each task, the weight of the heaviest chain that starts with it.
    urgency: Vec<u64>,
    state: Mutex<State>,
    run_one: &'a (dyn Fn(usize) + Sync),
}

struct State {
    ready: BinaryHeap<(u64, usize)>,
    /// For each task, how many of its inputs are not done.
    waiting: Vec<usize>,
}

impl<'a> Queue<'a> {
    fn new(schedule: &Schedule, weight: impl Fn(usize) -> u64, run_one: &'a (dyn Fn(usize) + Sync)) -> Queue<'a> {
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
        Queue { users, urgency, state: Mutex::new(State { ready, waiting }), run_one }
    }

    /// Spawns a job for each task that has become ready. A job picks its task only when a thread takes it up.
    fn start<'s>(&'s self, scope: &Scope<'s>, count: usize) {
        for _ in 0..count {
            scope.spawn(|scope| {
                let (_, task) = self.state().ready.pop().expect("there is a task for each job");
                (self.run_one)(task);
                self.start(scope, self.release_users(task));
            });
        }
    }

    fn release_users(&self, task: usize) -> usize {
        let mut state = self.state();
        let before = state.ready.len();
        for user in self.users[task].iter().map(|&user| user as usize) {
            state.waiting[user] -= 1;
            if state.waiting[user] == 0 {
                state.ready.push((self.urgency[user], user));
            }
        }
        state.ready.len() - before
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().expect("no task runs under the lock")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each task, the tasks whose results it could see.
    fn visible(wanted: &[Vec<u32>], threads: usize) -> Vec<Vec<u32>> {
        let pool = (threads > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
        let all = 0..wanted.len() as u32;
        Schedule::new(wanted.to_vec()).run(
            pool.as_ref(),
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
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let depth = |task, inputs: Inputs<u32>| inputs.get(task as u32 + 1).map_or(1, |below| below + 1);
        assert_eq!(Schedule::new(wanted).run(Some(&pool), |_| 1, depth)[0], length);
    }
}
