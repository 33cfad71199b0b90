// Draws status.json and events.json each second. All text goes in as text nodes, never as markup.
"use strict";

const TONES = {
  UP: "good", REDUCED: "warn", DEGRADED: "warn", UNSTABLE: "bad", FAILED: "bad",
  up: "good", cleared: "good",
  disabled: "warn", joining: "warn", no_ethernet: "warn", manager_down: "warn", absent: "warn",
  unreachable: "warn", incompatible: "warn",
  down: "bad", miswired: "bad", dead: "bad", faulty: "bad", fault: "bad", security: "bad",
};
const tone = (word) => TONES[word] ?? "plain";
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + ".";
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function fill(element, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Only if it has changed, so that text can be selected.
function show(id, ...children) {
  const element = document.getElementById(id);
  const next = fill(element.cloneNode(), {}, children);
  if (!next.isEqualNode(element)) element.replaceChildren(...next.childNodes);
}

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const value = bytes / 1024 ** power;
  return `${value.toFixed(value < 10 && power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

let before = { time: 0, bytes: new Map() };

// Bytes a second, by "node/adapter".
function measureRates(status) {
  const now = { time: performance.now(), bytes: new Map() };
  const rates = new Map();
  for (const node of status.nodes) {
    for (const adapter of node.adapters) {
      const key = `${node.node}/${adapter.adapter}`;
      const more = adapter.bytes - (before.bytes.get(key) ?? adapter.bytes);
      now.bytes.set(key, adapter.bytes);
      rates.set(key, Math.max(more, 0) * 1000 / (now.time - before.time));
    }
  }
  before = now;
  return (node, adapter) => rates.get(`${node}/${adapter}`) ?? 0;
}

// Round a circle, and along the cables where there are any.
function placeNodes(nodes, links) {
  const order = new Set();
  const cables = links.filter((link) => "peer" in link && link.state !== "miswired");
  const visit = (id) => {
    if (order.has(id)) return;
    order.add(id);
    cables.filter((link) => link.node === id || link.peer === id)
      .forEach((link) => visit(link.node === id ? link.peer : link.node));
  };
  nodes.forEach((node) => links.every((link) => "peer" in link) ? visit(node.node) : order.add(node.node));
  const start = order.size === 2 ? Math.PI : -Math.PI / 2;
  return new Map([...order].map((id, index) => {
    const angle = start + 2 * Math.PI * index / order.size;
    return [id, { x: 190 * Math.cos(angle), y: 135 * Math.sin(angle) }];
  }));
}

function drawLink(link, places, rate, isCrowded) {
  const from = places.get(link.node);
  const to = places.get(link.peer) ?? { x: 0, y: 0 };
  const busy = link.state === "up" && rate > 0;
  const note = link.state !== "up" ? link.state : busy ? `${size(rate)}/s` : "";
  const line = svg("line", {
    class: `${tone(link.state)}${busy ? " busy" : ""}`, "data-state": link.state,
    x1: from.x, y1: from.y, x2: to.x, y2: to.y,
  }, svg("title", {}, `node ${link.node} to ${link.peer ?? "the switch"}: ${link.state}`));
  const isLevel = Math.abs(from.y - to.y) < 1;
  const middle = { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 - (isLevel ? 14 : 0) };
  return [line, isCrowded ? "" : svg("text", { class: `note ${tone(link.state)}`, ...middle }, note)];
}

function drawNode(node, { x, y }, count, rate) {
  const radius = Math.max(2, Math.min(19, 420 / count));
  const name = node.host.length > 18 ? `${node.host.slice(0, 17)}…` : node.host;
  const lines = [name, ...(rate > 0 ? [`${size(rate)}/s`] : [])];
  const below = (line) => y + (y < -1 ? -1 : 1) * (32 + 16 * line);
  return svg("g", { class: tone(node.condition), "data-node": node.node },
    svg("title", {}, `node ${node.node} (${node.host}): ${node.condition}`),
    svg("circle", { cx: x, cy: y, r: radius }),
    radius >= 12 ? svg("text", { x, y }, `${node.node}`) : "",
    ...(count <= 12 ? lines : []).map((text, line) =>
      svg("text", { class: `note ${line ? "good" : "plain"}`, x, y: below(line) }, text)));
}

function drawFabric(status, fabric, rateOf) {
  const links = status.links.filter((link) => link.adapter === fabric.adapter);
  const places = placeNodes(status.nodes, links);
  const isCrowded = status.nodes.length > 16;
  // Bytes are counted for each adapter, so where that has several cables they stand at the node.
  const hasOneLinkEach = fabric.topology === "mesh" || status.nodes.length === 2;
  const rateAt = (node, isShown) => isShown ? rateOf(node, fabric.adapter) : 0;
  const drawn = links.map((link) => drawLink(
    link, places, rateAt(link.node, hasOneLinkEach) + rateAt(link.peer, hasOneLinkEach), isCrowded));
  const hub = links.some((link) => !("peer" in link))
    ? [svg("rect", { x: -30, y: -14, width: 60, height: 28, rx: 6 }),
       svg("text", {}, fabric.kind === "shm" ? "shm" : "switch")] : [];
  const viewBox = status.nodes.length === 2 ? "-270 -50 540 100" : "-270 -195 540 390";
  return html("figure", {},
    html("h2", {}, `Fabric ${fabric.adapter} `,
      html("span", { class: "faint" }, `${fabric.kind}, ${fabric.topology}`)),
    svg("svg", { viewBox, role: "img", class: isCrowded ? "crowded" : "" },
      ...drawn.map(([line]) => line), ...hub, ...drawn.map(([, note]) => note),
      ...status.nodes.map((node) => drawNode(
        node, places.get(node.node), status.nodes.length, rateAt(node.node, !hasOneLinkEach)))));
}

function nodeRow(node, rateOf) {
  const sum = (value) => node.adapters.reduce((total, adapter) => total + value(adapter), 0);
  const figures = [`${size(sum((adapter) => rateOf(node.node, adapter.adapter)))}/s`, node.programs,
    `${size(node.memory_bytes)} of ${size(node.memory_limit_bytes)}`, sum((adapter) => adapter.flaps)];
  return html("tr", {}, html("td", {}, `${node.node}`),
    html("td", {}, `${node.host} `, html("span", { class: "faint" }, node.label)),
    html("td", { class: tone(node.condition) }, node.condition.replaceAll("_", " ")),
    html("td", {}, node.version),
    ...figures.map((figure) => html("td", {}, node.running ? `${figure}` : "")));
}

function deviceRow(node, device) {
  const use = [device.busy ? "busy" : "idle",
    ...("borrower" in device ? [`borrowed by user ${device.borrower}`] : [])].join(", ");
  return html("tr", {}, html("td", {}, `${node.node}:${device.index}`),
    html("td", {}, device.name), html("td", {}, device.type),
    html("td", { class: node.running ? "good" : "bad" }, node.running ? use : "unknown"),
    ...[device.waiting, device.outcomes.done ?? 0, `${(device.busy_ns / 1e9).toFixed(1)} s`]
      .map((figure) => html("td", {}, node.running ? `${figure}` : "")));
}

function drawPool(status) {
  const devices = status.nodes.flatMap(
    (node) => (node.pool?.devices ?? []).map((device) => deviceRow(node, device)));
  document.getElementById("pool").hidden = devices.length + status.packages.length === 0;
  show("devices", ...devices);
  show("packages", ...status.packages.map((each) => html("tr", {},
    html("td", {}, `${each.name} `, html("span", { class: "faint" }, each.description)),
    html("td", {}, each.version),
    html("td", {}, each.kernels.map((signature) => signature.split("(")[0]).join(", ")))));
}

function draw(status, events) {
  const rateOf = measureRates(status);
  document.title = `${status.state}: ${status.name}`;
  document.getElementById("state").className = `badge ${tone(status.state)}`;
  show("name", status.name);
  show("state", status.state);
  show("summary", `${counted(status.nodes.length, "node")}, ` +
    `${counted(status.fabrics.length, "fabric")}, release ${status.version}`);
  show("findings", ...status.findings.map((finding) =>
    html("li", { class: finding.state === "UP" ? "plain" : tone(finding.state) },
      html("strong", {}, sentence(finding.text)),
      html("div", { class: "faint" }, sentence(finding.cure)))));
  show("fabrics", ...status.fabrics.map((fabric) => drawFabric(status, fabric, rateOf)));
  show("nodes", ...status.nodes.map((node) => nodeRow(node, rateOf)));
  drawPool(status);
  show("events", ...events.reverse().map((event) => html("tr", {},
    html("td", { class: "faint" }, new Date(event.time_ms).toLocaleString("sv")),
    html("td", { class: tone(event.kind === "state" ? event.cause : event.kind) }, event.kind),
    html("td", {}, event.text))));
}

async function load(name) {
  return (await fetch(name, { signal: AbortSignal.timeout(5000) })).json();
}

async function refresh() {
  try {
    const status = await load("status.json");
    draw(status, (await load("events.json")).events);
    document.getElementById("stale").hidden = true;
  } catch (error) {
    console.error(error);
    document.getElementById("stale").hidden = false;
  }
  setTimeout(refresh, 1000);
}

refresh();
