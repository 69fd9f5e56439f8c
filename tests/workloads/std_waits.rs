// Waits for a Mutex, a Condvar and a channel, all of them raw futexes.
// Right answer: each has the printed time, and hold_ledger is to blame for the first.
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{mpsc, Condvar, Mutex};
use std::time::{Duration, Instant};

static LEDGER: Mutex<u64> = Mutex::new(0);
static QUEUE: Mutex<bool> = Mutex::new(false);
static FILLED: Condvar = Condvar::new();
static IS_HELD: AtomicBool = AtomicBool::new(false);

fn burn(milliseconds: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(milliseconds) {}
}

// The seconds that this thread has run, or been ready to.
fn runnable() -> f64 {
    let text = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    text.split(' ').take(2).map(|ns| ns.parse::<f64>().unwrap() / 1e9).sum()
}

#[inline(always)]
fn measure(name: &str, wait: impl FnOnce()) {
    let (before, start) = (runnable(), Instant::now());
    wait();
    let wall = start.elapsed().as_secs_f64();
    println!("truth blocked std_waits::{} {}", name, wall - (runnable() - before));
    println!("truth wait std_waits::{} {}", name, wall);
}

#[inline(never)]
fn hold_ledger() {
    let mut ledger = LEDGER.lock().unwrap();
    IS_HELD.store(true, Ordering::SeqCst);
    burn(80);
    *ledger += 1;
}

#[inline(never)]
fn wait_ledger() {
    measure("wait_ledger", || drop(LEDGER.lock().unwrap()));
}

#[inline(never)]
fn wait_queue() {
    let queue = QUEUE.lock().unwrap();
    measure("wait_queue", || drop(FILLED.wait_while(queue, |filled| !*filled).unwrap()));
}

#[inline(never)]
fn wait_future(receiver: mpsc::Receiver<()>) {
    measure("wait_future", || receiver.recv().unwrap());
}

fn main() {
    let (sender, receiver) = mpsc::channel();
    let other = std::thread::spawn(move || {
        hold_ledger();
        burn(60);
        *QUEUE.lock().unwrap() = true;
        FILLED.notify_one();
        burn(40);
        sender.send(()).unwrap();
    });
    while !IS_HELD.load(Ordering::SeqCst) {
        std::thread::yield_now();
    }
    wait_ledger();
    wait_queue();
    wait_future(receiver);
    other.join().unwrap();
}
