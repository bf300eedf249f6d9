import { useState } from "react";
import { messageOf } from "@/api/errors";

/** For a control that changes something on the hub: whether its work is under way, and why it last failed. */
export function useMutation() {
  const [state, setState] = useState({ busy: false, error: "" });
  async function run(work: () => Promise<unknown>): Promise<void> {
    setState({ busy: true, error: "" });
    try {
      await work();
      setState({ busy: false, error: "" });
    } catch (error) {
      setState({ busy: false, error: messageOf(error) });
    }
  }
  return { ...state, run };
}
