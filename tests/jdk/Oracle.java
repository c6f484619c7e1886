// Records what a real ThreadPoolExecutor does in seeded random scenarios.
//
//     java Oracle.java SEED COUNT > traces.jsonl        (JDK 17 or later)
//
// Each output line is one scenario: a pool configuration and its steps, each with the state
// seen once the pool has come to rest. Nothing is predicted here; it is all observed.
// The same seed always gives the same bytes: traces.jsonl is the output for `1 200`.
//
// test_replay.c replays the traces against the core, and tests/e2e/test_jdk.py through the daemon.

import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.Set;
import java.util.SortedMap;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

public class Oracle {
    public static void main(String[] args) {
        if (args.length != 2) {
            System.err.println("usage: java Oracle.java SEED COUNT");
            System.exit(2);
        }
        long seed = Long.parseLong(args[0]);
        int count = Integer.parseInt(args[1]);
        Random random = new Random(seed);
        for (int i = 1; i <= count; i++)
            System.out.print(scenario(String.format(Locale.ROOT, "s%d-%04d", seed, i), random) + "\n");
    }

    // Choosing scenarios.

    static String scenario(String name, Random random) {
        int core = random.nextInt(4), max = pickMax(core, random);
        String queue = pick(random, "fifo", "fifo", "fifo", "fifo", "fifo", "direct", "direct", "priority");
        Integer capacity = queue.equals("fifo") && random.nextInt(5) > 0 ? 1 + random.nextInt(4) : null;
        // A direct queue has nothing to evict, so discard-oldest would retry until the stack overflows.
        String rejection = queue.equals("direct")
                ? pick(random, "abort", "caller-runs", "discard")
                : pick(random, "abort", "caller-runs", "discard", "discard-oldest");
        Rig rig = new Rig(core, max, queue, capacity, rejection);

        int length = 15 + random.nextInt(26);
        int closeAt = random.nextInt(5) == 0 ? length : length - 2 - random.nextInt(length / 3);
        int jobs = 0, load = 85; // load: percent chance of a submit rather than a finish
        List<String> steps = new ArrayList<>();
        for (int i = 0; i < length; i++) {
            if (random.nextInt(8) == 0) load = pick(random, 20, 55, 85, 95); // bursts and lulls
            if (i == closeAt) load = 30;
            int roll = random.nextInt(100);
            List<Integer> running = rig.running();
            if (i == closeAt || (i > closeAt && roll >= 92)) {
                steps.add(random.nextInt(4) < (i == closeAt ? 3 : 1) ? rig.shutdown() : rig.shutdownNow());
            } else if (roll < 13) {
                int newCore = random.nextInt(3) == 0 ? rig.pool.getCorePoolSize() : random.nextInt(6);
                steps.add(rig.resize(newCore, pickMax(newCore, random)));
            } else if (roll < 16) {
                steps.add(rig.prestart());
            } else if (running.isEmpty() || random.nextInt(100) < load) {
                steps.add(rig.submit(++jobs, queue.equals("priority") ? random.nextInt(4) : null));
            } else {
                steps.add(rig.finish(running.get(random.nextInt(running.size()))));
            }
        }
        rig.shutdownNow(); // unrecorded: frees the threads
        String pool = object("core_size", core, "max_size", max, "queue", quote(queue),
                "queue_capacity", capacity, "rejection", quote(rejection));
        return object("name", quote(name), "pool", pool, "steps", array(steps));
    }

    static int pickMax(int core, Random random) {
        return Math.max(1, core + pick(random, 0, 0, 1, 2, 3));
    }

    @SafeVarargs
    static <T> T pick(Random random, T... choices) {
        return choices[random.nextInt(choices.length)];
    }

    // Driving one pool.

    /** What a worker thread is doing. Only MOVING threads can change the pool unprompted. */
    enum Phase { MOVING, IN_JOB, IDLE, GONE }

    /** A pool plus the bookkeeping that tells when it is at rest, guarded by the Rig's monitor. */
    static final class Rig {
        static final Comparator<Runnable> BY_PRIORITY =
                Comparator.<Runnable>comparingInt(r -> -((Job) r).priority).thenComparingInt(r -> ((Job) r).id);

        final ThreadPoolExecutor pool;
        final BlockingQueue<Runnable> queue;
        final List<Hand> hands = new ArrayList<>();
        final SortedMap<Integer, Job> started = new TreeMap<>(); // jobs now on workers
        // Jobs offered to the queue and not yet taken out of it.
        final Set<Runnable> unclaimed = Collections.synchronizedSet(new HashSet<>());
        boolean stopped;

        Rig(int core, int max, String kind, Integer capacity, String rejection) {
            queue = switch (kind) {
                case "direct" -> new SynchronousQueue<>();
                case "priority" -> new PriorityBlockingQueue<>(16, BY_PRIORITY);
                default -> new LinkedBlockingQueue<>(capacity == null ? Integer.MAX_VALUE : capacity);
            };
            RejectedExecutionHandler policy = switch (rejection) {
                case "abort" -> new ThreadPoolExecutor.AbortPolicy();
                case "caller-runs" -> new ThreadPoolExecutor.CallerRunsPolicy();
                case "discard" -> new ThreadPoolExecutor.DiscardPolicy();
                default -> new ThreadPoolExecutor.DiscardOldestPolicy();
            };
            pool = new ThreadPoolExecutor(core, max, 1, TimeUnit.HOURS, watchedQueue(), Hand::new, policy);
        }

        String submit(int id, Integer priority) {
            Job job = new Job(id, priority == null ? 0 : priority);
            List<Integer> evicted = queued();
            boolean threw = false;
            try {
                pool.execute(job);
            } catch (RejectedExecutionException e) {
                threw = true;
            }
            settle();
            List<Integer> held = running();
            held.addAll(queued());
            evicted.removeAll(held);
            String outcome = threw ? "rejected" : job.ranInCaller ? "caller-runs"
                    : held.contains(id) ? "accepted" : "discarded";
            String arguments = priority == null ? fields("job", id) : fields("job", id, "priority", priority);
            return step("submit", arguments, fields("outcome", quote(outcome), "evicted", array(evicted)));
        }

        String finish(int id) {
            synchronized (this) {
                Job job = started.get(id);
                job.hand.phase = Phase.MOVING;
                job.release.countDown();
            }
            return step("finish", fields("job", id), "");
        }

        String resize(int core, int max) {
            if (core > pool.getMaximumPoolSize()) { // core <= max must hold between the two calls
                pool.setMaximumPoolSize(max);
                pool.setCorePoolSize(core);
            } else {
                pool.setCorePoolSize(core);
                pool.setMaximumPoolSize(max);
            }
            return step("resize", fields("core_size", core, "max_size", max), "");
        }

        String prestart() {
            pool.prestartAllCoreThreads();
            return step("prestart", "", "");
        }

        String shutdown() {
            pool.shutdown();
            return step("shutdown", "", "");
        }

        String shutdownNow() {
            stopped = true;
            return step("shutdown_now", "", fields("drained", array(ids(pool.shutdownNow()))));
        }

        /** Waits for rest, then renders the step together with everything observable. */
        String step(String op, String arguments, String results) {
            settle();
            String state = pool.isTerminated() ? "terminated" : stopped ? "stop"
                    : pool.isShutdown() ? "shutdown" : "running";
            String seen = fields("running", array(running()), "queued", array(queued()),
                    "workers", pool.getPoolSize(), "largest", pool.getLargestPoolSize(),
                    "completed", pool.getCompletedTaskCount(), "state", quote(state));
            return braces(fields("op", quote(op)), arguments, fields("expect", braces(results, seen)));
        }

        synchronized List<Integer> running() {
            return new ArrayList<>(started.keySet());
        }

        List<Integer> queued() {
            List<Runnable> jobs = new ArrayList<>(queue);
            if (queue instanceof PriorityBlockingQueue) jobs.sort(BY_PRIORITY); // it iterates in heap order
            return ids(jobs);
        }

        static List<Integer> ids(List<Runnable> jobs) {
            return new ArrayList<>(jobs.stream().map(r -> ((Job) r).id).toList());
        }

        // Knowing when the pool is at rest.

        void settle() {
            long start = System.nanoTime();
            while (!atRest()) {
                if (System.nanoTime() - start > TimeUnit.SECONDS.toNanos(60))
                    throw new IllegalStateException("the pool never came to rest");
                LockSupport.parkNanos(20_000);
            }
        }

        /**
         * Whoever wakes a worker first marks it MOVING or leaves a job unclaimed, so no wake-up is
         * missed. Idle workers must really be parked: only then is a direct hand-off sure to work.
         */
        synchronized boolean atRest() {
            for (Hand hand : hands) {
                Thread.State state = hand.getState();
                boolean parked = state == Thread.State.WAITING || state == Thread.State.TIMED_WAITING;
                if (hand.phase == Phase.MOVING) return false;
                if (hand.phase == Phase.IDLE && !(parked && unclaimed.isEmpty())) return false;
            }
            return true;
        }

        /** Sets the calling worker's phase; with an interrupt pending it is about to wake again. */
        synchronized void enter(Phase phase) {
            Hand hand = (Hand) Thread.currentThread();
            hand.phase = phase != Phase.GONE && hand.isInterrupted() ? Phase.MOVING : phase;
        }

        /** The real queue behind a pass-through that notes who waits and what goes in and out. */
        @SuppressWarnings("unchecked")
        BlockingQueue<Runnable> watchedQueue() {
            Class<?>[] type = {BlockingQueue.class};
            return (BlockingQueue<Runnable>) Proxy.newProxyInstance(null, type, (self, method, args) -> {
                String name = method.getName();
                if (name.equals("take") || (name.equals("poll") && args != null)) return awaitJob(args);
                // No monitor here: a worker can re-interrupt itself while it holds the queue's lock.
                if (name.equals("offer")) unclaimed.add((Runnable) args[0]);
                Object result = method.invoke(queue, args);
                if (name.equals("offer") && !(Boolean) result) unclaimed.remove(args[0]);
                if (name.equals("poll")) unclaimed.remove(result);
                return result;
            });
        }

        Runnable awaitJob(Object[] timeout) throws InterruptedException {
            Runnable job = null;
            enter(Phase.IDLE);
            try {
                job = timeout == null ? queue.take() : queue.poll((Long) timeout[0], (TimeUnit) timeout[1]);
                return job;
            } finally {
                synchronized (this) {
                    enter(Phase.MOVING);
                    unclaimed.remove(job);
                }
            }
        }

        /** A worker thread. */
        final class Hand extends Thread {
            Phase phase = Phase.MOVING;

            Hand(Runnable body) {
                super(body);
                setDaemon(true);
                synchronized (Rig.this) {
                    hands.add(this);
                }
            }

            @Override
            public void run() {
                super.run();
                enter(Phase.GONE);
            }

            @Override
            public void interrupt() {
                synchronized (Rig.this) {
                    if (phase != Phase.GONE) phase = Phase.MOVING;
                    super.interrupt();
                }
            }
        }

        /** On a worker, blocks until released or interrupted. In the caller, ends at once. */
        final class Job implements Runnable {
            final int id, priority;
            final CountDownLatch release = new CountDownLatch(1);
            Hand hand;
            boolean ranInCaller;

            Job(int id, int priority) {
                this.id = id;
                this.priority = priority;
            }

            @Override
            public void run() {
                if (!(Thread.currentThread() instanceof Hand current)) {
                    ranInCaller = true;
                    return;
                }
                synchronized (Rig.this) {
                    hand = current;
                    started.put(id, this);
                    enter(Phase.IN_JOB);
                }
                try {
                    release.await();
                } catch (InterruptedException e) {
                    // shutdownNow: end at once
                }
                synchronized (Rig.this) {
                    started.remove(id);
                }
            }
        }
    }

    // Just enough JSON: values arrive already rendered, and no string needs escaping.

    static String quote(String text) {
        return '"' + text + '"';
    }

    static String array(List<?> items) {
        return "[" + String.join(",", items.stream().map(String::valueOf).toList()) + "]";
    }

    static String fields(Object... pairs) {
        StringJoiner out = new StringJoiner(",");
        for (int i = 0; i < pairs.length; i += 2) out.add(quote((String) pairs[i]) + ":" + pairs[i + 1]);
        return out.toString();
    }

    static String braces(String... parts) {
        return "{" + String.join(",", Arrays.stream(parts).filter(p -> !p.isEmpty()).toList()) + "}";
    }

    static String object(Object... pairs) {
        return braces(fields(pairs));
    }
}
