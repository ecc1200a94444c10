// A component's data, as `packet` in uqcxr/ui/components.py writes it.

/** Return the JSON, with each run of bytes in its place as a Uint8Array of its own. */
export function unpack(packet) {
  const end = packet.indexOf(0);
  const revive = (_, value) => {
    if (!value?.$bytes) return value;
    const [start, length] = value.$bytes;
    return new Uint8Array(packet.subarray(end + 1 + start, end + 1 + start + length));
  };
  return JSON.parse(new TextDecoder().decode(packet.subarray(0, end)), revive);
}
