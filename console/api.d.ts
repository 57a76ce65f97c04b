// What src/console answers. `null` means unknown.

type Severity = "ok" | "warning" | "critical";
type Side = "source" | "sink" | "disk" | "zookeeper";
type Series = (number | null)[];

/** The samples are `step` seconds apart, and the last is from the Unix time `end`. */
interface Samples {
  end: number;
  step: number;
  lag: Series;
  changed: Series;
  copied: Series;
  latency: Series;
}

interface Purge {
  source?: string;
  file: string;
  file_state: "open" | "closed" | "purged";
  seconds_left: number | null;
  setting: string;
}

interface Action {
  purpose: string;
  command: string;
}

/** A problem, a gap, a skip or an error. */
interface Notice {
  severity: Severity;
  title: string;
  time: string | null;
  detail: string | null;
  advice: string | null;
  actions: Action[];
}

interface Summary {
  name: string;
  state: string;
  role: "leader" | "standby" | null;
  severity: Severity;
  problems: string[];
  notes: string[];
  lag_seconds: number | null;
  rows_per_second: number | null;
  purge: Purge | null;
  trend: Series;
}

/** The first `items` of the `matching` ones that the filter leaves of the `total`. */
interface Listing<T> {
  total: number;
  matching: number;
  items: T[];
}

interface Overview {
  version: string;
  /** The name of the pipeline, if the process has just one. */
  only: string | null;
  critical: number;
  warning: number;
  states: Record<string, number>;
  next_purge: [string, Purge] | null;
  history: Samples;
  pipelines: Listing<Summary>;
}

interface Table {
  table: string;
  inserts: number;
  updates: number;
  deletes: number;
  rows_per_second: number;
}

interface Backfill {
  table: string;
  state: string;
  rows: number;
  estimated_rows: number | null;
  rows_per_second: number | null;
  seconds_left: number | null;
  actions: Action[];
}

interface MergedSource {
  name: string;
  address: string | null;
  state: string;
  up: boolean | null;
  position: string | null;
  lag_seconds: number | null;
  holding_seconds: number;
  bypassed: boolean;
  late_transactions: number;
  purge: Purge | null;
}

interface Pipeline extends Summary {
  version: string;
  notices: Notice[];
  stuck: Side[];
  slow: Side | null;
  source: string | null;
  destination: string | null;
  client: string | null;
  source_position: string | null;
  read_position: string | null;
  acknowledged_position: string | null;
  lag_bytes: number | null;
  /** How much of its time the reader waits for the sink, from 0 to 1. */
  waiting_share: number | null;
  history: Samples;
  sources: MergedSource[];
  tables: Listing<Table>;
  backfills: Listing<Backfill>;
  gaps: Listing<Notice>;
  skips: Listing<Notice>;
  errors: Listing<Notice>;
  dead_letters: Notice | null;
}

/** What a page puts into the regions of index.html. */
interface View {
  title: string;
  version: string;
  severity: Severity;
  heading: string;
  summary: Node[];
  top: Node[];
  history: Samples;
  isOfAll: boolean;
  middle: Node[];
  listLabel: string;
  listing: Listing<unknown>;
  list: Node[];
  bottom: Node[];
}
