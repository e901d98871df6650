// Views describe the page with `el`, and `patch` changes only what differs. So focus, typed text and
// the scroll position stay. Text only ever enters the page as text nodes.

/** el("p.soft", {title: "x", key: 1}, "text", child) */
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const props = parts[0]?.constructor === Object && !parts[0].tag ? parts.shift() : {};
  const children = parts.flat(Infinity).filter((part) => part || part === 0);
  return {
    tag,
    props: classes.length ? { ...props, className: classes.join(" ") } : props,
    children: children.map((child) => (child.tag ? child : { tag: "#text", props: { data: String(child) } })),
  };
}

const drawn = new WeakMap();
const keyOf = (view) => `${view.tag} ${view.props.key ?? view.props.className ?? ""}`;

export function patch(node, view) {
  const before = drawn.get(node)?.props ?? {};
  drawn.set(node, view);
  for (const name of new Set([...Object.keys(before), ...Object.keys(view.props)])) {
    const value = view.props[name];
    const isLive = name === "value" || name === "checked";
    if (name === "key" || name === "drawn" || value === (isLive ? node[name] : before[name])) continue;
    if (name === "style") node.style.cssText = value ?? "";
    else if (name.includes("-") || name === "role" || name === "href" || name === "src") {
      if (value === undefined || value === null) node.removeAttribute(name);
      else node.setAttribute(name, value);
    } else node[name] = value ?? (name.startsWith("on") ? null : "");
  }
  if (view.children) patchChildren(node, view.children);
  if (view.props.drawn) queueMicrotask(() => node.isConnected && view.props.drawn(node));
}

function patchChildren(parent, views) {
  const unused = Map.groupBy([...parent.childNodes], (node) => (drawn.has(node) ? keyOf(drawn.get(node)) : null));
  const nodes = views.map((view) => {
    const node = unused.get(keyOf(view))?.shift() ?? (view.tag === "#text" ? new Text() : document.createElement(view.tag));
    patch(node, view);
    return node;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  // Moving the node that has the focus would blur it, so the others move around it.
  const anchor = nodes.findIndex((node) => node.contains(document.activeElement));
  if (anchor >= 0) {
    for (let i = anchor; i > 0; i--) if (nodes[i].previousSibling !== nodes[i - 1]) nodes[i].before(nodes[i - 1]);
  } else if (nodes.length && parent.firstChild !== nodes[0]) parent.prepend(nodes[0]);
  for (let i = Math.max(anchor, 0) + 1; i < nodes.length; i++) if (nodes[i - 1].nextSibling !== nodes[i]) nodes[i - 1].after(nodes[i]);
}
