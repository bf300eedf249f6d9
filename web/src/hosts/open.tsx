import { lazy } from "react";
import { showDialog } from "@/ui/Dialog";

const AddHost = lazy(() => import("./AddHost"));

export const addHost = () => showDialog(<AddHost />);
