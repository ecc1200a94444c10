// Tells Python how one of the browser's switches stands. The other end is identities.py.
import { mounted } from "./dom.js";
import { onPreferences, preferences } from "./preferences.js";

class SwitchReporter {
  constructor(_root, streamlit, signal) {
    this.streamlit = streamlit;
    onPreferences(() => this.update(this.data), signal);
  }

  update(data) {
    this.data = data;
    const isOn = preferences()[data.name];
    if (data.heard !== isOn) this.streamlit.setStateValue("on", isOn);
  }
}

export default mounted(SwitchReporter);
