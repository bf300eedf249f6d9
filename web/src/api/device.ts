import { Role } from "@proto/token_pb";
import { stored } from "@/lib/stored";

/** This browser's token. It is sent as a header: a cookie would also reach servers on the host's other ports. */
export const useDevice = stored("device", { secret: "", tokenId: "", role: Role.UNSPECIFIED, notice: "" });

/** `notice` tells the person why, on the signed-out page. */
export function forgetDevice(notice = ""): void {
  useDevice.setState({ secret: "", tokenId: "", role: Role.UNSPECIFIED, notice });
}

/** Anyone else may only read, and is shown no control that changes anything. */
export function useIsOperator(): boolean {
  return useDevice((device) => device.role === Role.OPERATOR);
}

export const isOperator = () => useDevice.getState().role === Role.OPERATOR;
