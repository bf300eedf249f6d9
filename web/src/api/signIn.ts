import { forgetDevice, useDevice } from "./device";
import { messageOf } from "./errors";
import { hub } from "./hub";

// Most browsers name their ancestors too, so the first match wins.
const BROWSERS = { Edg: "Edge", Firefox: "Firefox", Chrome: "Chrome", Safari: "Safari" };
const SYSTEMS = { Android: "Android", iPhone: "iPhone", iPad: "iPad", Mac: "macOS", Win: "Windows", Linux: "Linux" };

function deviceName(): string {
  const pick = (names: object) => Object.entries(names).find(([mark]) => navigator.userAgent.includes(mark))?.[1];
  return [pick(BROWSERS) ?? "Browser", pick(SYSTEMS)].filter(Boolean).join(" on ");
}

async function signIn(code: string): Promise<void> {
  const { secret, token } = await hub.tokens.exchangeLoginCode({ code, deviceName: deviceName() });
  useDevice.setState({ secret, tokenId: token?.id, role: token?.role, notice: "" });
}

/** Takes a code, or any text with a sign-in link in it. The link may name the hub by another address. */
export const signInWithPasted = (text: string) => signIn(/#code=([\w-]+)/.exec(text)?.[1] ?? text);

/** Trades the address's `#code=…`, if there is one, for this browser's token. A spent link signs nobody out. */
export async function signInFromLink(): Promise<void> {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return;
  history.replaceState(null, "", location.pathname + location.search);
  try {
    await signIn(code);
  } catch (error) {
    if (!useDevice.getState().secret) forgetDevice(messageOf(error));
  }
}
