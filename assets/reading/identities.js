// Tells the server whether this browser hides identities. The other end is identities.py.
import { mounted } from "../viewer/dom.js";
import { preferences } from "./preferences.js";

class Identities {
  constructor(_, streamlit) {
    this.tell = () => {
      if (this.heard !== preferences.hideIdentities) streamlit.setStateValue("hidden", preferences.hideIdentities);
    };
    addEventListener("storage", this.tell);
  }

  update({ heard }) {
    this.heard = heard;
    this.tell();
  }

  destroy() {
    removeEventListener("storage", this.tell);
  }
}

export default mounted(Identities);
