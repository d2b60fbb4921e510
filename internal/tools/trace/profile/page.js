"use strict";
// Draws the report of report.go. Text reaches the page only as text nodes.
const $ = id => document.getElementById(id);
const job = JSON.parse($("data").textContent);
const rows = job.Rows ?? [];
const callColors = ["#2f6fd0", "#e8862a", "#1f9e89", "#c9484f", "#8a63c9", "#d4b022", "#56b4e9"];
const otherColor = "#6b7686", outsideColor = "var(--outside)";
const classes = [["point-to-point", "#34557f"], ["collective", "#8fb3de"], ["one-sided", "#c98a4b"]];
const hues = {sm: 215, self: 165, tcp: 25};

const sum = list => list.reduce((a, b) => a + b, 0);
const greatest = list => list.reduce((a, b) => Math.max(a, b), 0);
const count = n => n.toLocaleString("en-US");
const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = x => `${(100 * (x || 0)).toFixed(x < 0.0995 ? 1 : 0)}%`;
const time = ns => scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
const bytes = n => scaled(n, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const colorOf = call => callColors[call] ?? otherColor;
const shortLabel = row => row.Label.replace(/^rank /, "").replace(/^job (\d+) rank /, "$1:");

function scaled(n, step, units) {
  let i = 0;
  for (; n >= step && i < units.length - 1; i++) n /= step;
  return `${n >= 100 ? Math.round(n) : +n.toPrecision(3)}\u00a0${units[i]}`;
}

function make(tag, className, children = [], style = {}) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  Object.assign(element.style, style);
  return element;
}

const key = (background, text) => make("span", "", [make("span", "swatch", [], {background}), text]);

// parts are [colour, value] pairs, and whole is the value that fills the bar.
const bar = (parts, whole, style) => make("div", "bar", parts.filter(part => part[1] > 0).map(
  ([background, value]) => make("i", "", [], {background, width: `${100 * value / whole}%`})), style);

function fillTable(id, heads, lines) {
  const line = (tag, cells) => make("tr", "", cells.map(cell => make(tag, "", [cell])));
  const made = lines.map(cells => line("td", cells));
  $(id).replaceChildren(line("th", heads), ...made);
  return made;
}

// textAt takes the pointer's place in the element, from 0 to 1 each way.
function explain(element, textAt) {
  const tip = $("tip"), within = x => Math.min(Math.max(x, 0), 0.9999);
  element.onpointerleave = () => tip.hidden = true;
  element.onpointermove = ({clientX: x, clientY: y}) => {
    const box = element.getBoundingClientRect();
    tip.textContent = textAt(within((x - box.left) / box.width), within((y - box.top) / box.height));
    tip.hidden = false;
    tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${y + 14 + tip.offsetHeight < innerHeight ? y + 14 : y - 8 - tip.offsetHeight}px`;
  };
}

// rankAxis labels as many rows as there is room for, when each has so many pixels.
function rankAxis(direction, pixels) {
  const label = row => shortLabel(row).replace(/–.*/, "");
  const digits = greatest(rows.map(row => label(row).length));
  let step = 1;
  while (step * pixels < (direction === "down" ? 20 : 8 * digits + 14)) step *= 2;
  const labels = rows.flatMap((row, i) => i % step ? [] :
    make("span", "", [label(row)], {[direction === "down" ? "top" : "left"]: `${(i + 0.5) * pixels}px`}));
  return make("div", `axis ${direction}`, labels, direction === "down" ? {width: `${digits}ch`} : {});
}

function showAlerts() {
  const alerts = (job.Notes ?? []).map(note => note[0].toUpperCase() + note.slice(1) + ".");
  const stuck = new Map();
  for (const row of rows) {
    for (const call of row.Unfinished ?? []) stuck.set(call, [...stuck.get(call) ?? [], shortLabel(row)]);
  }
  const endings = [...stuck].map(([call, ranks]) => `Ended in ${call}: rank${ranks.length > 1 ? "s" : ""} ` +
    ranks.slice(0, 16).join(", ") + (ranks.length > 16 ? ` and ${ranks.length - 16} more` : ""));
  if (job.Failure) alerts.unshift([`The job failed: ${job.Failure}`, ...endings].join("\n"));
  if (job.Stalled > job.Total / 100) {
    alerts.push(`Ranks spent ${percent(job.Stalled / job.Total)} of their time waiting for mpirun to take their records.`);
  }
  $("alerts").append(...alerts.map(text => make("p", "alert", [text])));
}

function showTiles() {
  const mean = (job.Total - job.Busy) / job.Ranks, {Most, MostAt} = job.Outside;
  const volumes = job.Sizes.flatMap(sizes => sizes ?? []);
  $("tiles").append(...[
    ["Run time", time(job.Wall), `${counted(job.Ranks, "rank")} on ${counted(job.Hosts, "host")}`],
    ["Time in MPI", percent(job.Busy / job.Total), `above all in ${job.Calls[0].Name}`],
    ["Imbalance", percent((Most - mean) / job.Wall), `of the run; ${MostAt} works for ${time(Most)}, the mean rank for ${time(mean)}`],
    ["Data sent", bytes(sum(volumes.map(v => v.Bytes))), `in ${counted(sum(volumes.map(v => v.Messages)), "message")}`],
  ].map(([title, value, detail]) => make("div", "tile", [title, make("b", "", [value]), detail])));
}

// partsOf returns the [name, colour, time] of a row's mean rank. Threads that are in calls at once
// share the rank's time in MPI.
function partsOf(row, chosen) {
  const ranks = row.Ranks || 1, share = row.Busy / (sum(row.Calls) || 1) / ranks;
  if (chosen >= 0) return [[job.Calls[chosen].Name, colorOf(chosen), row.Calls[chosen] / ranks]];
  const parts = row.Calls.slice(0, callColors.length).map((t, i) => [job.Calls[i].Name, colorOf(i), t * share]);
  if (row.Calls.length > callColors.length) parts.push(["other calls", otherColor, sum(row.Calls.slice(callColors.length)) * share]);
  return [...parts, ["outside MPI", outsideColor, (row.Total - row.Busy) / ranks]];
}

function showRanks(chosen) {
  const parts = rows.map(row => partsOf(row, chosen));
  const whole = greatest(parts.map(list => sum(list.map(part => part[2])))) || 1;
  const pixels = Math.min(44, Math.floor(512 / rows.length));
  const bars = make("div", pixels >= 8 ? "roomy" : "", parts.map(list => bar(list.map(part => part.slice(1)), whole, {height: `${pixels}px`})));
  bars.id = "bars";
  const decade = 10 ** Math.floor(Math.log10(whole / 2)), step = [1, 2, 5].map(m => m * decade).find(s => whole / s <= 6);
  const ticks = Array.from({length: Math.floor(whole / step) + 1}, (_, i) => make("span", "", [i ? time(i * step) : "0"], {left: `${100 * i * step / whole}%`}));
  $("ranks").replaceChildren(rankAxis("down", pixels), bars, make("div", "axis across", ticks));
  $("legend").replaceChildren(...parts[0].map(([name, color]) => key(color, name)));
  explain(bars, (_, y) => {
    const i = Math.floor(y * rows.length), row = rows[i];
    return [`${row.Label} on ${row.Host}: ${row.Ranks ? percent(row.Busy / row.Total) + " in MPI" : "no record"}`,
      ...parts[i].filter(part => part[2] > 0).map(([name, , t]) => `${name}: ${time(t)}`)].join("\n");
  });
}

function showCalls() {
  const all = sum(job.Calls.map(call => call.Total));
  const lines = fillTable("calls", ["Call", "", "Share", "Calls", "Mean call", "Longest call", "Mean by rank", "Least (rank)", "Most (rank)"],
    job.Calls.map((c, i) => [key(colorOf(i), c.Name), bar([[colorOf(i), c.Total]], job.Calls[0].Total), percent(c.Total / all),
      count(c.Count), time(c.Total / c.Count), time(c.Longest), time(c.Total / job.Ranks),
      `${time(c.Least)} (${shortLabel({Label: c.LeastAt})})`, `${time(c.Most)} (${shortLabel({Label: c.MostAt})})`]));
  lines.forEach((line, i) => {
    line.tabIndex = 0;
    line.onkeydown = event => event.key === "Enter" && line.click();
    line.onclick = () => {
      for (const other of lines) other.classList.toggle("chosen", other === line && !line.classList.contains("chosen"));
      showRanks(line.classList.contains("chosen") ? i : -1);
      $("ranks").scrollIntoView({block: "nearest"});
    };
  });
}

function showSites() {
  const all = sum(job.Calls.map(call => call.Total)), sites = job.Sites ?? [];
  fillTable("sites", ["Call site", "", "Share", "Calls", "Mean call", "Longest call", "Ranks"], sites.map(s => {
    const color = colorOf(job.Calls.findIndex(call => call.Name === s.Call));
    return [key(color, `${s.Call} at ${s.Where}`), bar([[color, s.Total]], sites[0].Total), percent(s.Total / all),
      count(s.Count), time(s.Total / s.Count), time(s.Longest), count(s.Ranks)];
  }));
}

function showSizes() {
  const at = (bits, field) => job.Sizes.map(sizes => sizes?.[bits]?.[field] ?? 0);
  const used = Array.from({length: 64}, (_, bits) => bits).filter(bits => sum(at(bits, "Messages")));
  const most = greatest(used.map(bits => sum(at(bits, "Messages"))));
  const range = bits => bits < 2 ? bytes(bits) : `${bytes(2 ** (bits - 1))} to < ${bytes(2 ** bits)}`;
  $("classes").append(...classes.filter((_, i) => job.Sizes[i]?.length).map(([name, color]) => key(color, name)));
  fillTable("sizes", ["Size", "", "Messages", "Bytes"], used.map(bits => [range(bits),
    bar(at(bits, "Messages").map((n, i) => [classes[i][1], n]), most), count(sum(at(bits, "Messages"))), bytes(sum(at(bits, "Bytes")))]));
}

// pairs adds up the links of the chosen class, by their place in the map.
function pairs() {
  const cells = new Map(), wanted = $("class").value;
  for (const [from, to, transport, kind, messages, size] of job.Links ?? []) {
    if (wanted !== "" && kind !== +wanted) continue;
    const place = from * rows.length + to, cell = cells.get(place) ?? {from, to, Messages: 0, Bytes: 0, transports: new Set()};
    cell.Messages += messages;
    cell.Bytes += size;
    cell.transports.add(job.Transports[transport]);
    cell.transport = [...cell.transports].sort().join(" and ");
    cells.set(place, cell);
  }
  return cells;
}

function showTraffic() {
  const cells = pairs(), measure = $("measure").value, show = measure === "Bytes" ? bytes : count;
  const list = [...cells.values()].sort((a, b) => b[measure] - a[measure]);
  const most = list[0]?.[measure], least = list.findLast(cell => cell[measure] > 0)?.[measure] ?? 0;
  // A wide range needs a logarithmic scale, which would make much of a narrow one.
  const wide = most > 100 * least;
  const depth = v => v === 0 ? 0 : wide ? Math.log(v / least) / Math.log(most / least) : v / most;
  const names = [...new Set(list.map(cell => cell.transport))].sort(), unusual = names.filter(name => !(name in hues));
  const color = (name, d) => `hsl(${hues[name] ?? 325 + 140 * unusual.indexOf(name)} 68% ${88 - 52 * d}%)`;
  $("transports").replaceChildren(...names.map(name => {
    const item = key(`linear-gradient(90deg, ${color(name, 0)}, ${color(name, 1)})`,
      `${name}: ${show(sum(list.filter(cell => cell.transport === name).map(cell => cell[measure])))}`);
    item.firstChild.style.width = "36px";
    return item;
  }), list.length ? `Darkest is ${show(most)}` + (wide ? ", on a log scale" : "") : "No messages");
  drawMap(cells, cell => ({fill: color(cell.transport, depth(cell[measure])), dark: depth(cell[measure]) > 0.6, text: show(cell[measure])}));
  fillTable("pairs", ["From", "To", "Transport", "Messages", "Bytes"], list.slice(0, 10).map(
    cell => [rows[cell.from].Label, rows[cell.to].Label, cell.transport, count(cell.Messages), bytes(cell.Bytes)]));
}

function drawMap(cells, styleOf) {
  const n = rows.length, room = Math.min(512, $("map").clientWidth - 34);
  const pixels = Math.min(96, Math.floor(room / n)) || 1, side = n * pixels, gap = pixels >= 8 ? 1 : 0;
  const canvas = make("canvas", "", [], {width: `${side}px`, height: `${side}px`}), pen = canvas.getContext("2d");
  const sharpness = Math.ceil(devicePixelRatio);
  canvas.width = canvas.height = side * sharpness;
  canvas.role = "img";
  canvas.ariaLabel = "Heat map of the traffic between ranks; the table of the busiest pairs has its largest values";
  pen.scale(sharpness, sharpness);
  Object.assign(pen, {font: "12px system-ui, sans-serif", textAlign: "center"});
  for (const cell of cells.values()) {
    const {fill, dark, text} = styleOf(cell), x = cell.to * pixels, y = cell.from * pixels;
    pen.fillStyle = fill;
    pen.fillRect(x, y, pixels - gap, pixels - gap);
    if (pixels < 56) continue;
    pen.fillStyle = dark ? "#fff" : "#1d2430";
    pen.fillText(text, x + pixels / 2, y + pixels / 2 - 3, pixels - 6);
    pen.fillText(cell.transport, x + pixels / 2, y + pixels / 2 + 12, pixels - 6);
  }
  $("map").replaceChildren(rankAxis("down", pixels), canvas, rankAxis("across", pixels));
  explain(canvas, (x, y) => {
    const from = Math.floor(y * n), to = Math.floor(x * n), cell = cells.get(from * n + to);
    return `${rows[from].Label} on ${rows[from].Host} → ${rows[to].Label} on ${rows[to].Host}\n` +
      (cell ? `${bytes(cell.Bytes)} in ${counted(cell.Messages, "message")} over ${cell.transport}` : "nothing");
  });
}

document.title = `MPI report: ${job.Command}`;
$("command").textContent = job.Command;
$("footer").textContent = `Written by mpirun of Covey ${job.Version}`;
showAlerts();
if (job.Ranks > 0) {
  document.querySelector("main").hidden = false;
  $("class").append(...classes.flatMap(([name], i) => job.Sizes[i]?.length ? new Option(`${name} traffic`, i) : []));
  $("class").onchange = $("measure").onchange = window.onresize = showTraffic;
  showTiles();
  showRanks(-1);
  showCalls();
  showSites();
  showSizes();
  showTraffic();
}
