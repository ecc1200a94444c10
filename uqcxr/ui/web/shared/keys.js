// Which key presses are the page's shortcuts, and what they are called.

const TYPED_INTO = "textarea, select, [contenteditable], input:not([type=range], [type=checkbox], [type=radio])";
const ARROWS = ["arrowup", "arrowdown", "arrowleft", "arrowright"];
/** @type {[string, string[]][]} */
const TAKEN_BY_CONTROLS = [
  ["[type=range], [role=slider], [role=tab], [role=option]", ARROWS],
  ["[type=radio], [role=radio]", [" ", ...ARROWS]],
  ["[type=checkbox]", [" "]],
  // The menu's link to this page keeps the focus after a click, and any key makes that visible.
  [":is(button, summary, a:not([aria-current=page])):focus-visible", [" ", "enter"]],
];
/** What a US keyboard has at these places, without and with Shift. */
const PUNCTUATION = { Comma: ",<", Period: ".>", Slash: "/?", BracketLeft: "[{", BracketRight: "]}" };

/** The key in lower case. A letter of another script goes by the Latin key in its place. */
export function keyName({ key, code, shiftKey }) {
  // A French keyboard has its digits under Shift, and other signs in their place.
  if (/^Digit[123]$/.test(code) && !shiftKey) return code[5];
  if (!/[^\p{ASCII}\p{Script=Latin}]/u.test(key)) return key.toLowerCase();
  return /^Key.$/.test(code) ? code[3].toLowerCase() : (PUNCTUATION[code]?.[Number(shiftKey)] ?? key);
}

/** Offer `handle(key, event)` each press that no dialog or focused control uses. It says if it took it. */
export function listenForKeys(root, handle, signal) {
  const listener = (event) => {
    // Many layouts need AltGr or Option for [ and ], which arrives as Alt, or as Ctrl with Alt.
    const isComposed = event.altKey && "[]".includes(event.key);
    if (!event.key || (!isComposed && (event.ctrlKey || event.metaKey || event.altKey))) return;
    const [[target], key] = [event.composedPath(), keyName(event)];
    if (root.querySelector("dialog[open], :popover-open") || target.closest?.(`[role=dialog], ${TYPED_INTO}`)) return;
    if (TAKEN_BY_CONTROLS.some(([control, keys]) => keys.includes(key) && target.matches?.(control))) return;
    if (!handle(key, event)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  addEventListener("keydown", listener, { capture: true, signal });
}
