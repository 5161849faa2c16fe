// Joins the page's parts. Each shows what the view and the model hold, and keeps no copy of its own.

import { showAlerts } from "./alerts.js";
import { stayPresent } from "./api.js";
import { listenToDetail, showDetail } from "./emitters/detail.js";
import { listenToTable, showTable } from "./emitters/table.js";
import { listenToHeader, showHeader, showNotice } from "./header.js";
import { listenToSpectrum, liveRestMs, pictureSize, showSpectrum } from "./spectrum/panel.js";
import { followAddress } from "./state/address.js";
import { keepLoading } from "./state/loading.js";
import { currentStream, model } from "./state/model.js";
import { change, onChange, view } from "./state/view.js";

function show() {
  showHeader();
  showSpectrum();
  showTable();
  showDetail();
  showAlerts();
}

/** The stream is chosen once: the first that has samples, or the one on show when the user first does anything. */
function settleOn(chosen) {
  if (view.stream === null && chosen) change({ pipeline: chosen.pipeline, stream: chosen.stream });
}

function showModel() {
  const [first] = model.streams; // a recording only if there is nothing else
  settleOn(first?.recording ? first : model.streams.find(({ state }) => state === "flowing"));
  show();
}

function showPicture() {
  showSpectrum();
  showNotice();
}

followAddress();
onChange(() => settleOn(currentStream()));
onChange(show);
listenToHeader();
listenToSpectrum();
listenToTable();
listenToDetail(show);
keepLoading({ size: pictureSize, liveRestMs, showModel, showPicture });
stayPresent();
