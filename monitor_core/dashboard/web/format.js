// Numbers, times and names as people read them.

const NOTHING = "–";
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const formats = new Map();

const NAMES = new Map(
  Object.entries({
    rocauc: "ROC AUC",
    logloss: "Log loss",
    r2_score: "R²",
    modelgini: "Gini",
    js: "Jensen-Shannon",
    row_count: "Rows",
    count: "Values present",
    std: "Standard deviation",
    null_rate: "Nulls",
    chi2_p: "Chi-squared p",
    unique: "Distinct values",
    for: "False omission rate",
  }),
);
const WORDS = new Set(["min", "max", "mean", "bias", "lift"]);

export function has(value) {
  return value !== null && value !== undefined;
}

export function number(value, digits = 3) {
  if (!has(value)) return NOTHING;
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e13)) return value.toExponential(2);
  const shown = Math.max(digits, size >= 1 ? Math.floor(Math.log10(size)) + 1 : 0);
  if (!formats.has(shown)) formats.set(shown, new Intl.NumberFormat("en-US", { maximumSignificantDigits: shown }));
  return formats.get(shown).format(value || 0);
}

export function percent(share) {
  return has(share) ? `${number(100 * share, Math.abs(share) < 0.01 ? 2 : 3)}%` : NOTHING;
}

export function plural(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function words(name) {
  return sentence(name.replaceAll("_", " "));
}

/** Takes a metric of the API, or only its name. */
export function metricName(metric) {
  const { name = metric, full_name: full, custom } = metric;
  if (custom) return full ?? name;
  if (NAMES.has(name)) return NAMES.get(name);
  if (name.startsWith("estimated_")) return `Estimated ${metricName(name.slice("estimated_".length))}`;
  if (/^p\d\d$/.test(name)) return `Percentile ${Number(name.slice(1))}`;
  if (name.length <= 4 && !WORDS.has(name)) return name.toUpperCase();
  return words(name.replace(/\[(.*)]/, " $1")).replace(/\b(f1|mae|mse|rmse|mape)\b/, (short) => short.toUpperCase());
}

export function formatOf(metric) {
  return metric?.is_percent ? percent : number;
}

export function worsening(degradation) {
  if (!has(degradation)) return "";
  return degradation === 0 ? "unchanged" : `${percent(Math.abs(degradation))} ${degradation > 0 ? "worse" : "better"}`;
}

/** The API's times are in the monitor's zone already, so they are cut up rather than converted. */
export function day(time, { year = true } = {}) {
  const text = `${MONTHS[Number(time.slice(5, 7)) - 1]} ${Number(time.slice(8, 10))}`;
  return year ? `${text}, ${time.slice(0, 4)}` : text;
}

export function moment(time) {
  return time ? `${day(time)} ${time.slice(11, 16)}` : NOTHING;
}

export function ago(time) {
  const minutes = (Date.now() - Date.parse(time)) / 60_000;
  const units = Object.entries({ year: 525_960, month: 43_830, day: 1440, hour: 60, minute: 1 });
  const [unit, length] = units.find(([, span]) => minutes >= (span > 1440 ? 2 : 1) * span) ?? [];
  return unit ? `${plural(Math.floor(minutes / length), unit)} ago` : "just now";
}

/** A short name for each window, for an axis. */
export function ticksOf(windows) {
  const isLong = Date.parse(windows.at(-1).end) - Date.parse(windows[0].start) > 330 * 86_400_000;
  return windows.map(({ start, label }) => {
    if (label.includes(":")) return `${day(start, { year: false })} ${start.slice(11, 16)}`;
    // Windows that run to date share their start, so their last day tells them apart.
    const time = windows.length > 1 && windows.at(-1).start === windows.at(-2).start ? label.slice(-10) : start;
    return day(time, { year: isLong });
  });
}

export function segmentName(segment) {
  return Object.entries(segment ?? {})
    .map(([column, value]) => (column === "name" ? value : `${column} = ${value ?? "(missing)"}`))
    .join(", ");
}

export function shorten(text, most) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}
