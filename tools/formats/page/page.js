"use strict";
// Everything from the report goes into the page as text nodes and attribute values, never as markup.
const report = JSON.parse(document.getElementById("report").textContent);
const mostCells = 1024, mostRanks = 16384, mostNodes = 12, mostFindings = 20, warpSize = 32;

// A cell that stands for several blocks shows the first of these that any of them is in.
const glyphs = {culprit: "X", candidate: "?", running: ">", waiting: "w", "not-started": "", exited: "-", unknown: "."};

const printable = (text) => String(text).replace(/[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, printable(value));
  for (const child of children.flat(2)) if (child) node.append(child instanceof Node ? child : printable(child));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const section = (title, ...children) => html("section", {}, html("h2", {}, title), ...children);
const faint = (text) => html("p", {class: "faint"}, text);

// Ranges are sorted lists of [first, last].
function overlap(ranges, first, last = first) {
  let low = 0;
  for (let high = ranges.length; low < high;) {
    const middle = (low + high) >> 1;
    if (ranges[middle][1] < first) low = middle + 1;
    else high = middle;
  }
  return low < ranges.length && ranges[low][0] <= last;
}
const meet = (a, b) => a.some(([first, last]) => overlap(b, first, last));
const size = (ranges) => ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
const volume = ([x, y, z]) => x * y * z;
const words = (state) => state.replace("-", " ");
const siteText = (site) => site.file.split("/").pop() + (site.line ? `:${site.line}` : "");
const duration = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

function coordinates(index, [x, y, z] = [1, 1, 1]) {
  if (y <= 1 && z <= 1) return String(index);
  return `(${[index % x, Math.floor(index / x) % y, ...(z > 1 ? [Math.floor(index / x / y)] : [])]})`;
}

function rangesText(noun, ranges, grid) {
  const shown = ranges.slice(0, 4), rest = size(ranges) - size(shown);
  const parts = shown.map(([first, last]) => coordinates(first, grid) + (last > first ? `-${coordinates(last, grid)}` : ""));
  return `${noun}${size(ranges) === 1 ? "" : "s"} ${parts.join(", ")}${rest ? ` and ${rest} more` : ""}`;
}

const groupText = (group) =>
  (group.threads ? `${rangesText("thread", group.threads)} of ` : "") +
  rangesText(group.logical ? "logical block" : "block", group.blocks, group.grid) + (group.kernel ? ` of ${group.kernel}` : "");
const ofThisLaunch = (groups) => groups.filter((group) => !group.kernel && !group.logical);
const ofOneLaunch = (a, b) => a.kernel === b.kernel && a.logical === b.logical;

function stateOf(finding, first, last) {
  const has = (groups) => ofThisLaunch(groups).some((group) => overlap(group.blocks, first, last));
  if (has(finding.culprits)) return "culprit";
  if (has(finding.candidates)) return "candidate";
  if (has(finding.waiters)) return "waiting";
  if (overlap(finding.running, first, last)) return "running";
  if (overlap(finding.not_started, first, last)) return "not-started";
  return overlap(finding.exited, first, last) ? "exited" : "unknown";
}

function warpsOf(finding, block) {
  const holds = (group) => overlap(group.blocks, block);
  const waits = ofThisLaunch(finding.waiters).filter(holds).map((wait) => ({...wait, warps: (wait.shares?.find(holds) ?? wait).warps}));
  const suspects = ["culprit", "candidate"].flatMap((role) => ofThisLaunch(finding[`${role}s`]).filter(holds).map((group) => ({...group, role})));
  const rest = overlap(finding.not_started, block) ? "not-started" : overlap(finding.exited, block) ? "exited" : "unknown";
  const count = Math.min(Math.ceil(volume(finding.block) / warpSize), 32);
  const cells = Array.from({length: count}, (_, warp) => {
    const state = suspects.find((group) => !group.warps || overlap(group.warps, warp))?.role ?? (waits.some((wait) => overlap(wait.warps, warp)) ? "waiting" : rest);
    return html("span", {class: `cell ${state}`, title: `warp ${warp}: ${words(state)}`}, `${warp}${glyphs[state]}`);
  });
  const facts = [
    ...suspects.map((group) => `${group.threads ? rangesText("thread", group.threads) : "the block"}: ${group.role}, ${words(group.state)}`),
    ...waits.map((wait) => `${rangesText("warp", wait.warps)}: waiting at ${wait.at || "a wait"}, ${siteText(wait.site)}`)];
  return [html("h2", {}, `The warps of block ${coordinates(block, finding.grid)}`),
          html("div", {class: "cells roomy", style: "grid-template-columns: repeat(auto-fill, 30px)"}, cells),
          (facts.length ? facts : [words(stateOf(finding, block, block))]).map((fact) => html("p", {}, fact))];
}

const legend = (seen) => html("div", {class: "legend"}, Object.keys(glyphs).filter((state) => seen.has(state)).map((state) =>
  html("span", {}, html("span", {class: `cell ${state}`}, glyphs[state] || "\u00a0"), words(state))));

function gridMap(finding) {
  const total = volume(finding.grid), map = html("div", {class: "map"}), warps = html("div", {class: "warps", "aria-live": "polite"});
  if (!total) return section("The grid", faint("Its size is not known."));
  const open = (block) => warps.replaceChildren(...warpsOf(finding, block).flat());

  function show(first, count) {
    const each = Math.ceil(count / mostCells), cells = [], seen = new Set();
    for (let from = first; from < first + count; from += each) {
      const last = Math.min(from + each, first + count) - 1, state = stateOf(finding, from, last);
      const label = `${rangesText("block", [[from, last]], finding.grid)}: ${words(state)}`;
      const cell = html("button", {class: `cell ${state}`, title: label, "aria-label": label}, glyphs[state]);
      cell.onclick = () => {
        if (last > from) return show(from, last - from + 1);
        for (const other of cells) other.setAttribute("aria-pressed", other === cell);
        return open(from);
      };
      cells.push(cell);
      seen.add(state);
    }
    const [width] = finding.grid, keepsItsShape = count === total && each === 1 && width < total && width > 1 && width <= 64;
    const columns = keepsItsShape ? width : cells.length > 128 ? 32 : 16;
    const back = count < total && html("button", {}, "Whole grid");
    if (back) back.onclick = () => show(0, total);
    map.replaceChildren(
      legend(seen),
      html("div", {class: `cells${cells.length > 128 ? "" : " roomy"}`, style: `grid-template-columns: repeat(${columns}, minmax(14px, 30px))`}, cells),
      html("p", {class: "faint"}, `${rangesText("Block", [[first, first + count - 1]], finding.grid)}. `,
           each > 1 ? `A cell is ${each} blocks; choose one to see them. ` : "Choose one to see its warps. ", back));
  }
  show(0, total);
  const [first] = ofThisLaunch([...finding.culprits, ...finding.waiters]);
  if (first?.blocks.length) open(first.blocks[0][0]);
  return section("The grid", map, warps);
}

const senderText = (signal) => (signal.blocks.length ? groupText(signal) : "a launch that is not running");
const sameSite = (a, b) => a.file === b.file && a.line === b.line;

// Each wait points at the lines that would end it, and each of those at the waits that hold up whoever runs it.
function graphWithSignals(finding) {
  const waits = finding.waiters.slice(0, mostNodes / 2), nodes = [], ofWait = [];
  for (const wait of waits) {
    ofWait.push(nodes.length);
    nodes.push({title: `${rangesText("warp", wait.warps)} of ${groupText(wait)}: waiting, ${siteText(wait.site)}`, detail: wait.at, role: "waiting", wait});
    const isFirstThere = waits.find((other) => sameSite(other.site, wait.site)) === wait;
    for (const signal of finding.signals.filter((each) => isFirstThere && sameSite(each.ends, wait.site))) {
      const blamed = ["culprit", "candidate"].flatMap((role) => finding[`${role}s`].map((group) => ({...group, role})))
        .find((group) => ofOneLaunch(group, signal) && meet(group.blocks, signal.blocks));
      nodes.push({title: `due from ${senderText(signal)}${blamed ? `: ${words(blamed.state)}` : ""}`,
                  detail: `${siteText(signal.site)}  ${signal.site.source ?? ""}`, role: blamed?.role ?? "candidate", signal, from: ofWait.at(-1)});
    }
  }
  const holds = (wait, signal) => ofOneLaunch(wait, signal) && meet(wait.blocks, signal.blocks) && (!signal.warps || meet(wait.warps, signal.warps));
  const edges = nodes.flatMap(({signal, from}, at) => (signal
    ? [[from, at], ...ofWait.filter((to) => to !== from && holds(nodes[to].wait, signal)).map((to) => [at, to])] : []));
  for (const from of ofWait.slice(1)) if (!edges.some(([start]) => start === from)) edges.push([from, 0]);
  return {nodes, edges};
}

function graphOf(finding) {
  if (finding.signals?.length) return graphWithSignals(finding);
  if (finding.kind === "cycle" || finding.kind === "lock-order" || finding.kind === "divergent-barrier") {
    const nodes = finding.chain.map(({text, site}) => ({title: text, detail: siteText(site), role: "culprit"}));
    if (nodes.length) return {nodes, edges: nodes.map((_, i) => [i, (i + 1) % nodes.length])};
  }
  const waits = finding.waiters.slice(0, mostNodes / 2).reverse();
  const nodes = waits.map((wait) => ({...wait, title: `${groupText(wait)}: waiting, ${siteText(wait.site)}`, detail: wait.at, role: "waiting"}));
  for (const role of ["culprit", "candidate"])
    for (const group of finding[`${role}s`]) nodes.push({...group, title: groupText(group), detail: `${role}: ${words(group.state)}`, role});
  const root = waits.length - 1;
  if (nodes.length === waits.length && root >= 0) nodes.push({blocks: [], title: "nobody", detail: "no block is to blame", role: "candidate"});
  const edges = waits.flatMap((wait, from) => nodes.flatMap((node, to) => {
    const awaited = wait.awaits.some((group) => ofOneLaunch(group, node) && meet(group.blocks, node.blocks));
    return to !== from && (to > root ? awaited || from === root : awaited) ? [[from, to]] : [];
  }));
  // A wait that names nobody is listed because the root wait holds it up.
  waits.forEach((_, from) => from !== root && !edges.some(([start]) => start === from) && edges.push([from, root]));
  return {nodes, edges};
}

function waitGraph(finding) {
  const {nodes, edges} = graphOf(finding), pitch = 72, height = 46, width = 470;
  if (!nodes.length) return section("Who waits for whom", faint("The evidence does not say."));
  const cut = (text) => (text.length > 66 ? `${text.slice(0, 65)}\u2026` : text);
  const shown = nodes.slice(0, mostNodes), top = (i) => i * pitch + 2;
  const arrows = edges.filter((ends) => ends.every((end) => end < shown.length)).map(([from, to]) => {
    const bend = width + 34 + 5 * Math.abs(from - to);
    return svg("path", {class: "edge", d: to === from + 1 ? `M60 ${top(from) + height}V${top(to) - 2}`
      : `M${width + 2} ${top(from) + 32}C${bend} ${top(from) + 32} ${bend} ${top(to) + 14} ${width + 5} ${top(to) + 14}`});
  });
  const boxes = shown.map((node, i) => svg("g", {class: node.role, transform: `translate(2 ${top(i)})`},
    svg("title", {}, `${node.title}; ${node.detail}`), svg("rect", {width, height, rx: 5}),
    svg("text", {x: 10, y: 19}, cut(node.title)), svg("text", {x: 10, y: 36, class: "faint"}, cut(node.detail))));
  const head = svg("marker", {id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto"}, svg("path", {d: "M0 0L8 4L0 8z"}));
  return section("Who waits for whom", svg("svg", {viewBox: `0 0 560 ${top(shown.length - 1) + height + 3}`}, head, boxes, arrows),
    nodes.length > shown.length && faint(`${nodes.length - shown.length} more are in the JSON report.`));
}

function timeline(finding) {
  // A sample is one instant.
  if (finding.evidence === "dump" || finding.evidence === "sample") return null;
  const actions = {aborted: "context aborted", killed: "process ended", recovered: "waits cancelled", interrupted: "ended from outside", none: "left running"};
  const event = (text, note) => html("li", {}, text, note && html("span", {class: "faint"}, ` \u00a0${note}`));
  return section("Last events", html("ol", {},
    finding.history.map(({text, site}) => event(text, siteText(site))),
    finding.waiters.slice(0, mostNodes).map((wait) => event(`${groupText(wait)} waiting`, siteText(wait.site))),
    event(html("b", {}, `${finding.kind}${finding.action in actions ? `; ${actions[finding.action]}` : ""}`), finding.diagnosed_ms && `after ${duration(finding.diagnosed_ms)}`)));
}

function source(finding) {
  const sites = [finding.site, ...[finding.chain, finding.waiters, finding.signals, finding.ranks, finding.launched, finding.host].flat().flatMap((each) => each?.site ?? [])].slice(0, mostNodes);
  const marked = (file, line) => sites.some((site) => site.file === file && site.line === line);
  const shown = new Set(), parts = [];
  for (const site of sites) {
    if (!site.file || shown.has(`${site.file}:${site.line}`)) continue;
    const around = report.excerpts.findLast(({file, line, lines}) => file === site.file && line <= Math.max(1, site.line - 3) && site.line < line + lines.length);
    const {line, lines} = around ?? {line: site.line, lines: site.source ? [site.source] : []};
    shown.add(`${site.file}:${site.line}`);
    const rows = lines.flatMap((text, i) => {
      shown.add(`${site.file}:${line + i}`);
      const isMarked = marked(site.file, line + i), row = `${isMarked ? ">" : " "}${String(line + i).padStart(5)}  ${text.replaceAll("\t", "    ")}`;
      return [html(isMarked ? "mark" : "span", {}, row), document.createTextNode("\n")];
    });
    parts.push(html("p", {class: "faint", title: site.file}, siteText(site)), html("pre", {}, rows));
  }
  return section("Source", parts.length ? parts : faint("No line is known."));
}

const facts = (pairs) => html("dl", {}, pairs.filter(([, text]) => text).map(([label, text]) => [html("dt", {}, label), html("dd", {}, text)]));
const peerText = (peer) => (peer.rank ? `rank ${peer.rank} (process ${peer.process})` : `process ${peer.process}`);
const processKey = (each) => `${each.node ?? ""}/${each.process}`;
const eventText = ({text, site}) => (site.file ? `${text}, at ${siteText(site)}` : text);

function stacks(peer) {
  const frameText = (frame) => `${frame.function || "?"}  ${frame.site ? `${frame.site.file}:${frame.site.line}` : frame.library ?? ""}`;
  const frames = (title, stack) => html("details", {}, html("summary", {}, title),
    [stack.native, stack.python].filter((each) => each.length).map((each) =>
      html("pre", {}, each.map((frame) => [frameText(frame), document.createTextNode("\n")]))));
  const threadText = (thread) => `thread ${thread.id} ${thread.name}${thread.alike ? ` and ${thread.alike} alike` : ""}: ` +
    (thread.call ? `blocked in ${thread.call}` : thread.running ? "busy" : "blocked outside CUDA");
  return [...(peer.threads ?? []).map((thread) => frames(threadText(thread), thread)),
          ...(peer.launches ?? []).map((launch) => frames(`the launch of ${launch.kernel}`, launch))];
}

const kernelPanels = (finding) => [gridMap(finding), waitGraph(finding), source(finding), timeline(finding)];

// Each cell opens into its rank's kernel and stacks.
function rankMap(finding) {
  const peers = new Map(report.processes.map((peer) => [Number(peer.rank || NaN), peer]));
  const last = Math.min(Math.max(...finding.ranks.map((group) => group.ranks.at(-1)[1]), peers.size - 1), mostRanks - 1);
  const opened = html("div", {class: "rank", "aria-live": "polite"}), seen = new Set();
  const cells = Array.from({length: last + 1}, (_, rank) => {
    const group = finding.ranks.find((each) => overlap(each.ranks, rank)), peer = peers.get(rank);
    const state = group?.role ?? (!peer ? "unknown" : peer.activity === "exited" ? "exited" : "running");
    const label = `rank ${rank}: ${group ? eventText(group) : peer?.state ?? "not known"}`;
    const cell = html("button", {class: `cell ${state}`, title: label, "aria-label": label}, glyphs[state]);
    cell.onclick = () => {
      for (const other of cells) other.setAttribute("aria-pressed", other === cell);
      const own = peer && report.findings.find((other) => !other.ranks && processKey(other) === processKey(peer));
      opened.replaceChildren(...[html("p", {}, label), peer?.node && faint(`process ${peer.process} of ${peer.node}`),
        own && html("div", {class: "panels"}, kernelPanels(own)), peer && stacks(peer)].flat().filter(Boolean));
    };
    seen.add(state);
    return cell;
  });
  cells[finding.ranks[0].ranks[0][0]]?.click();
  const columns = cells.length > 128 ? 64 : 8;
  return html("section", {class: "ranks"}, html("h2", {}, "The ranks"), legend(seen),
    html("div", {class: `cells${cells.length > 128 ? "" : " roomy"}`, style: `grid-template-columns: repeat(${columns}, minmax(14px, 30px))`}, cells), opened);
}

function article(finding) {
  const sharing = new Set(report.findings.filter((other) => other.fingerprint === finding.fingerprint).map(processKey));
  const peers = report.processes.filter((peer) => sharing.has(processKey(peer)));
  return html("article", {},
    html("p", {class: "kind"}, `${finding.kind} \u00b7 ${finding.certainty} \u00b7 ${finding.severity}`), html("h1", {}, finding.headline),
    facts([["in", report.processes.length > 1 && !finding.ranks && peers.slice(0, mostFindings).map(peerText).join(", ")],
           ...(finding.ranks ?? []).slice(0, mostNodes).map((group) => [rangesText("rank", group.ranks), eventText(group)]),
           ["where", siteText(finding.site)], ["why", finding.basis], ["fix", finding.advice], ["test", finding.test],
           ["launched", finding.launched && eventText(finding.launched)], ...(finding.host ?? []).map((line) => ["host", eventText(line)]),
           ["history", !timeline(finding) && finding.history.map(eventText).join("; ")],
           ["note", finding.action === "none" && finding.would_end && `it may only be slow, so it is left running; ${finding.would_end} would end it`]]),
    finding.ranks ? [rankMap(finding), source(finding)] : html("div", {class: "panels"}, kernelPanels(finding)));
}

function job() {
  const row = (tag, ...cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell))), shown = report.processes.slice(0, mostCells);
  return section("The processes of the job", html("table", {}, row("th", "process", "program", "state", "host threads"),
    shown.map((peer) => row("td", peerText(peer), peer.name, peer.state, stacks(peer)))),
    report.processes.length > shown.length && faint(`${report.processes.length - shown.length} more are in the JSON report.`));
}

// A stall that several processes share is shown once.
const distinct = report.findings.filter((finding) => processKey(report.findings.find((other) => other.fingerprint === finding.fingerprint)) === processKey(finding));
document.title = `warpdog: ${distinct[0]?.headline ?? "no findings"}`;
fill(document.querySelector("main"), {}, [
  distinct.length ? distinct.slice(0, mostFindings).map(article) : html("h1", {}, "No hang was diagnosed"),
  distinct.length > mostFindings && faint(`${distinct.length - mostFindings} more findings are in the JSON report.`),
  !distinct[0]?.ranks && (report.processes.length > 1 || report.processes.some((peer) => peer.threads)) && job(),
  section("This report", facts([...report.notes.map((note) => ["note", note]), ...report.needs.map((need) => ["needs", need]),
    ["replay", report.replay], ["device", report.device], ["created", report.created], ["id", report.id]]))]);
